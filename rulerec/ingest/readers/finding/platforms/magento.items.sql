-- sales_order_item.qty_ordered catalog_product_entity.sku eav_attribute.attribute_code catalog_product_entity_varchar.entity_id
-- A row for each property of a Magento product, with the values of the default store.
with cells (id, attribute_id, value) as (
  select v.entity_id, v.attribute_id, cast(v.value as char) from {catalog_product_entity_varchar} v where v.store_id = '0'
  union all
  select x.entity_id, x.attribute_id, cast(x.value as char) from {catalog_product_entity_text} x where x.store_id = '0'
  union all
  select n.entity_id, n.attribute_id, cast(n.value as char) from {catalog_product_entity_int} n where n.store_id = '0'
  union all
  select d.entity_id, d.attribute_id, cast(d.value as char) from {catalog_product_entity_decimal} d where d.store_id = '0'
), named as (
  select id, a.attribute_id, cast(a.attribute_code as char) as code, a.frontend_input, a.is_user_defined, value
  from cells join {eav_attribute} a on a.attribute_id = cells.attribute_id
), facts (id, property, value) as (
  select id, case when code = 'name' then 'title' else code end, value from named
  where code in ('name', 'description', 'price')
    or (is_user_defined = '1' and frontend_input in ('text', 'boolean', 'weight', 'date'))
  union all
  select id, 'status', case when value = '1' then 'active' else 'disabled' end from named where code = 'status'
  union all
  select id, 'visibility', case when value = '1' then 'Not Visible Individually' else 'visible' end
  from named where code = 'visibility'
  union all
  select id, code, cast(ov.value as char)
  from named join {eav_attribute_option_value} ov on ov.option_id = named.value
  where frontend_input = 'select' and is_user_defined = '1' and ov.store_id = '0'
    and ov.option_id in (select op.option_id from {eav_attribute_option} op where op.attribute_id = named.attribute_id)
  union all
  select id, code, cast(ov.value as char)
  from named
  join {eav_attribute_option} op on op.attribute_id = named.attribute_id
  join {eav_attribute_option_value} ov on ov.option_id = op.option_id
  where frontend_input = 'multiselect' and ov.store_id = '0'
    and instr(concat(',', named.value, ','), concat(',', op.option_id, ',')) > 0
  union all
  select sl.product_id, 'parent_id', cast(min(p.sku) as char)
  from {catalog_product_super_link} sl join {catalog_product_entity} p on p.entity_id = sl.parent_id
  group by sl.product_id
  union all
  select cp.product_id, 'category', cast(cv.value as char)
  from {catalog_category_product} cp
  join {catalog_category_entity} c on c.entity_id = cp.category_id
  join {catalog_category_entity} above on instr(concat(c.path, '/'), concat(above.path, '/')) = 1
  join {catalog_category_entity_varchar} cv on cv.entity_id = above.entity_id
  join {eav_attribute} a on a.attribute_id = cv.attribute_id
  where above.level not in ('0', '1') and cv.store_id = '0' and a.attribute_code = 'name'
  union all
  select s.product_id, 'in stock',
    max(case when s.is_in_stock = '1' or (s.manage_stock = '0' and s.use_config_manage_stock = '0') or src.status = '1'
      then 'true' else 'false' end)
  from {cataloginventory_stock_item} s
  join {catalog_product_entity} p on p.entity_id = s.product_id
  left join {inventory_source_item} src on src.sku = p.sku and src.source_code <> 'default'
  group by s.product_id
)
select p.sku as item_id, property, value from facts join {catalog_product_entity} p on p.entity_id = facts.id
