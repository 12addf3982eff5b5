"""The subcommands that ask a model."""

from typing import Annotated

from typer import Option

import rulerec
from rulerec.apps.cli import options
from rulerec.apps.cli.options import Format, library_arguments
from rulerec.apps.cli.printing import show_explanation, show_lists
from rulerec.support.errors import InputError


def recommend(
    model: options.Model,
    user: Annotated[options.Words, Option(metavar="ID ...", help="Users that the model knows.")] = None,
    history: options.History = None,
    all_users: Annotated[bool, Option("--all-users", help="Every user that the model knows.")] = False,
    cart: options.Cart = None,
    viewed: options.Viewed = None,
    k: options.Length = 10,
    items: options.Allowed = None,
    exclude: options.Blocked = None,
    where: options.Where = None,
    where_not: options.WhereNot = None,
    boost: options.Boost = None,
    max_per: options.MaxPer = None,
    repeats: Annotated[bool | None, Option(help="Admit items already bought. By default, as trained.")] = None,
    only_repeats: Annotated[bool, Option("--only-repeats", help="List only items already bought.")] = False,
    fallback: options.Fallback = False,
    reasons: Annotated[bool, Option(help="Give each item's reason.")] = True,
    form: options.Output = Format.text,
) -> None:
    """List the best items for users, for a visitor's history, for a cart or for what is being viewed."""
    arguments = library_arguments(locals())
    users = arguments.pop("user") or None
    n_given = [users is not None, history is not None, all_users].count(True)
    if n_given > 1 or (cart is None and viewed is None and not n_given):
        raise InputError("Say whom the list is for, with one of --user ID, --history ID ... and --all-users.")
    if all_users and (cart or viewed):
        raise InputError("A cart is one person's, as are views. Give them with --user ID, --history ID ... or alone.")
    if only_repeats and repeats is False:
        raise InputError("--only-repeats and --no-repeats leave nothing to list. Give one of them.")
    show_lists(rulerec.load(model).recommend(users, **arguments), form)


def explain(
    model: options.Model,
    item: Annotated[str, Option(metavar="ID", help="Any item, recommended or not.")],
    user: Annotated[str | None, Option(metavar="ID", help="A user that the model knows.")] = None,
    history: options.History = None,
    cart: options.Cart = None,
    viewed: options.Viewed = None,
    boost: options.Boost = None,
    fallback: options.Fallback = False,
    form: options.Output = Format.text,
) -> None:
    """Take an item's score apart, with the paths behind each rule."""
    if (user is None) == (history is None) and (user is not None or (cart is None and viewed is None)):
        raise InputError("Say whom to explain the item for, with either --user ID or --history ID ...")
    show_explanation(rulerec.load(model).explain(**library_arguments(locals())), form)


def similar(
    model: options.Model,
    item: Annotated[str, Option(metavar="ID", help="The item to start from.")],
    kind: Annotated[str | None, Option(metavar="NAME", help="One list alone: complement or alternative.")] = None,
    k: options.Length = 10,
    items: options.Allowed = None,
    exclude: options.Blocked = None,
    where: options.Where = None,
    where_not: options.WhereNot = None,
    boost: options.Boost = None,
    max_per: options.MaxPer = None,
    fill: Annotated[bool, Option(help="Fill a list that has too little evidence with bestsellers.")] = True,
    fallback: options.Fallback = False,
    form: options.Output = Format.text,
) -> None:
    """List the items that go with one item or could replace it."""
    show_lists(rulerec.load(model).similar(**library_arguments(locals())), form)


def audience(
    model: options.Model,
    item: Annotated[str, Option(metavar="ID", help="The item to find customers for.")],
    k: Annotated[int, Option("--k", "-k", min=1, metavar="N", help="How many customers to list.")] = 100,
    repeats: Annotated[bool, Option(help="Admit the customers who have bought it.")] = False,
    only_repeats: Annotated[bool, Option("--only-repeats", help="List only those who have bought it.")] = False,
    reasons: Annotated[bool, Option(help="Give each customer's reason.")] = True,
    form: options.Output = Format.text,
) -> None:
    """List the customers most likely to buy an item, for a mailing or a clearance."""
    show_lists(rulerec.load(model).audience(**library_arguments(locals())), form)
