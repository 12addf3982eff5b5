"""A made-up shop's database, in SQL that SQLite, DuckDB and PostgreSQL all take."""

SCHEMA = [
    "create table brands (id integer, name text)",
    "create table products (id integer, name text, brand_id integer, price numeric(8, 2))",
    "create table orders (id integer, customer_id numeric(18, 4), status text, created_at timestamp)",
    "create table order_items (id integer, order_id integer, product_id integer, quantity integer)",
    "create table sessions (id integer, token text)",
    "insert into brands values (1, 'Luft'), (2, 'Wind')",
    "insert into products values (1, 'Kite', 1, 9.5), (2, 'Reel', 1, 4), (3, 'Sail', 2, null)",
    "insert into orders values (1, 7, 'paid', '2025-03-01 10:00:00'), (2, 8, 'cancelled', '2025-03-02 10:00:00')",
    "insert into orders values (3, 8, 'paid', '2025-03-03 10:00:00')",
    "insert into order_items values (1, 1, 1, 1), (2, 1, 2, 1), (3, 2, 1, 1), (4, 3, 3, 2)",
    "insert into sessions values (1, 'a'), (2, 'b'), (3, 'c')",
]
PURCHASES = [["7", "1", "1"], ["7", "2", "1"], ["8", "3", "3"]]
"""Each one's customer, item and order."""
