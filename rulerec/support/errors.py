"""The one error that users can cause, and can mend."""


class InputError(ValueError):
    """The user's data, settings or request cannot be used. The message says where, why and what to do."""


def missing_package(error: ModuleNotFoundError, what: str) -> InputError:
    """The message for an install that only serves, when it is asked for more. `what` starts the sentence."""
    package = (error.name or "").partition(".")[0]
    return InputError(
        f"{what} needs the package {package}, which is not installed. "
        "Install rulerec with all its dependencies: run `pip install .` in its checkout."
    )
