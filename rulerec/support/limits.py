"""What makes training impossible, checked before any long work starts."""

from rulerec.support.errors import InputError

MOST_EASE_ITEMS = 20_000


def check_device(device: str) -> None:
    if device == "cpu":
        return
    import torch

    found = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if int(device.partition(":")[2] or 0) >= found:
        gpus = f"only {found}, counted from 0" if found else "no GPU"
        raise InputError(f'device = "{device}", but torch finds {gpus}. Use "cpu", or install torch with CUDA.')


def check_catalogue(model: str, n_items: int) -> None:
    if model == "ease" and n_items > MOST_EASE_ITEMS:
        raise InputError(
            f"ease holds an item-by-item matrix, and {n_items:,} items would take "
            f"{4 * n_items**2 / 2**30:.1f} GiB for each copy. Its limit is {MOST_EASE_ITEMS:,} items: use bprmf."
        )
