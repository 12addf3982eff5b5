-- woocommerce_order_items.order_item_type woocommerce_order_itemmeta.meta_key
-- WooCommerce keeps its orders in tables of their own, or else as posts. A refund is an order under its order.
with own_orders as (
  select o.id, o.parent_order_id, o.type, o.status, o.date_created_gmt, o.customer_id, o.billing_email
  from {wc_orders} o
  where not exists (
    select 1 from {options} opt
    where opt.option_name = 'woocommerce_custom_orders_table_enabled' and opt.option_value = 'no')
), shop_orders as (
  select id, parent_order_id as parent, cast(type as char) as kind, cast(status as char) as state,
    date_created_gmt as placed, cast(customer_id as char) as customer, cast(billing_email as char) as email
  from own_orders
  union all
  select p.ID, p.post_parent, cast(p.post_type as char), cast(p.post_status as char), p.post_date_gmt,
    cast(max(case when m.meta_key = '_customer_user' then m.meta_value end) as char),
    cast(max(case when m.meta_key = '_billing_email' then m.meta_value end) as char)
  from {posts} p
  left join {postmeta} m on m.post_id = p.ID and m.meta_key in ('_customer_user', '_billing_email')
  where p.post_type in ('shop_order', 'shop_order_refund') and p.ID not in (select id from own_orders)
  group by p.ID, p.post_parent, p.post_type, p.post_status, p.post_date_gmt
), order_lines as (
  select i.order_id, i.order_item_name as product_name,
    max(case when im.meta_key = '_product_id' then nullif(im.meta_value, '0') end) as product,
    max(case when im.meta_key = '_variation_id' then nullif(nullif(im.meta_value, '0'), '') end) as variation,
    max(case when im.meta_key = '_qty' then im.meta_value end) as quantity
  from {woocommerce_order_items} i
  join {woocommerce_order_itemmeta} im on im.order_item_id = i.order_item_id
  where i.order_item_type = 'line_item' and im.meta_key in ('_product_id', '_variation_id', '_qty')
  group by i.order_item_id, i.order_id, i.order_item_name
)
select nullif(sale.customer, '0') as user_id, sale.email, sale.id as order_id, entry.placed as timestamp,
  sale.state as status, coalesce(variation, product) as item_id, product_name,
  sum(cast(quantity as decimal(18, 4))) as quantity
from order_lines
join shop_orders entry on entry.id = order_lines.order_id
join shop_orders sale on sale.id = case when entry.kind = 'shop_order_refund' then entry.parent else entry.id end
where sale.kind = 'shop_order' and cast(quantity as decimal(18, 4)) <> 0
group by entry.id, sale.customer, sale.email, sale.id, entry.placed, sale.state, variation, product, product_name
