-- sales_order_item.qty_ordered sales_order_item.order_id sales_order_item.item_id sales_order.entity_id sales_order.state
-- Magento writes a variant's sale as a line of its configurable product with a child line, and calls a refunded order closed.
select o.customer_id as user_id, o.customer_email as email, coalesce(o.increment_id, cast(o.entity_id as char)) as order_id,
  o.created_at as timestamp, case when o.state = 'closed' then 'refunded' else o.state end as status,
  coalesce(p.sku, child.sku, i.sku) as item_id, coalesce(child.name, i.name) as product_name,
  sum(cast(i.qty_ordered as decimal(18, 4))) as quantity,
  sum(cast(i.qty_refunded as decimal(18, 4))) as returned_quantity,
  sum(cast(i.qty_canceled as decimal(18, 4))) as cancelled_quantity
from {sales_order_item} i
join {sales_order} o on o.entity_id = i.order_id
left join {sales_order_item} child on child.parent_item_id = i.item_id and i.product_type = 'configurable'
left join {catalog_product_entity} p on p.entity_id = coalesce(child.product_id, i.product_id)
where i.parent_item_id is null
group by o.customer_id, o.customer_email, o.increment_id, o.entity_id, o.created_at, o.state,
  p.sku, child.sku, i.sku, child.name, i.name
