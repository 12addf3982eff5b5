-- order_detail.product_attribute_id order_detail.id_order orders.id_customer orders.valid
-- PrestaShop marks an order as valid while its state counts as a sale. A combination's id follows its product's.
select case when c.is_guest = '1' then null else o.id_customer end as user_id, c.email,
  o.id_order as order_id, o.date_add as timestamp,
  case when o.valid = '1' then 'paid' else 'failed' end as status,
  concat_ws('-', d.product_id, nullif(d.product_attribute_id, '0')) as item_id, d.product_name,
  sum(cast(d.product_quantity as decimal(18, 4))) as quantity,
  sum(greatest(
    coalesce(cast(d.product_quantity_refunded as decimal(18, 4)), 0),
    coalesce(cast(d.product_quantity_return as decimal(18, 4)), 0))) as returned_quantity
from {order_detail} d
join {orders} o on o.id_order = d.id_order
left join {customer} c on c.id_customer = o.id_customer
group by c.is_guest, o.id_customer, c.email, o.id_order, o.date_add, o.valid,
  d.product_id, d.product_attribute_id, d.product_name
