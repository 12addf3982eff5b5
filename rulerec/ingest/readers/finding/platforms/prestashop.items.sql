-- order_detail.product_attribute_id product.id_product product.id_category_default
-- A row for each property of a PrestaShop product or combination, in the shop's default language.
with recursive setup as (
  select
    coalesce(
      (select min(cast(cfg.value as signed)) from {configuration} cfg where cfg.name = 'PS_LANG_DEFAULT'),
      (select min(cast(l.id_lang as signed)) from {product_lang} l)) as lang,
    exists (select 1 from {configuration} cfg where cfg.name = 'PS_ORDER_OUT_OF_STOCK' and cfg.value = '1') as oversells,
    exists (select 1 from {configuration} cfg where cfg.name = 'PS_STOCK_MANAGEMENT' and cfg.value = '0') as uncounted
), products as (
  select p.id_product, p.id_shop_default, p.id_manufacturer, p.id_category_default,
    cast(coalesce(ps.price, p.price) as decimal(20, 6)) as price,
    coalesce(ps.active, p.active) = '0' or coalesce(ps.visibility, p.visibility) = 'none'
      or coalesce(ps.available_for_order, p.available_for_order) = '0' as is_hidden
  from {product} p
  left join {product_shop} ps on ps.id_product = p.id_product and ps.id_shop = p.id_shop_default
), texts as (
  select l.id_product, min(l.name) as title, min(coalesce(nullif(l.description, ''), l.description_short)) as body
  from {product_lang} l join products on products.id_product = l.id_product
  where l.id_lang = (select lang from setup) and coalesce(l.id_shop = products.id_shop_default, true)
  group by l.id_product
), product_categories (id_product, id_category) as (
  select id_product, id_category_default from products
  union
  select cp.id_product, cp.id_category from {category_product} cp
  union
  select product_categories.id_product, c.id_parent
  from product_categories join {category} c on c.id_category = product_categories.id_category
), combinations as (
  select concat(pa.id_product, '-', pa.id_product_attribute) as id, pa.id_product, pa.id_product_attribute,
    products.price + coalesce(cast(pa.price as decimal(20, 6)), 0) as price
  from {product_attribute} pa join products on products.id_product = pa.id_product
), facts (item_id, property, value) as (
  select cast(id_product as char), 'title', cast(title as char) from texts
  union all
  select cast(id_product as char), 'description', cast(body as char) from texts
  union all
  select cast(id_product as char), 'status', case when is_hidden then 'hidden' else 'active' end from products
  union all
  select cast(id_product as char), 'price', cast(price as char) from products
  union all
  select cast(id_product as char), 'brand', coalesce(cast(mf.name as char), cast(nullif(products.id_manufacturer, '0') as char))
  from products left join {manufacturer} mf on mf.id_manufacturer = products.id_manufacturer
  union all
  select cast(id_product as char), 'category', coalesce(cast(cl.name as char), cast(product_categories.id_category as char))
  from product_categories
  left join {category} c on c.id_category = product_categories.id_category
  left join {category_lang} cl on cl.id_category = product_categories.id_category and cl.id_lang = (select lang from setup)
  where product_categories.id_category <> '0' and coalesce(c.level_depth not in ('0', '1'), true)
  union all
  select cast(fp.id_product as char), cast(fl.name as char), cast(fv.value as char)
  from {feature_product} fp
  join products on products.id_product = fp.id_product
  join {feature_lang} fl on fl.id_feature = fp.id_feature
  join {feature_value_lang} fv on fv.id_feature_value = fp.id_feature_value and fv.id_lang = fl.id_lang
  where fl.id_lang = (select lang from setup)
  union all
  select cast(id as char), 'parent_id', cast(id_product as char) from combinations
  union all
  select cast(id as char), 'price', cast(price as char) from combinations
  union all
  select cast(id as char), cast(gl.name as char), cast(al.name as char)
  from combinations
  join {product_attribute_combination} ac on ac.id_product_attribute = combinations.id_product_attribute
  join {attribute} a on a.id_attribute = ac.id_attribute
  join {attribute_lang} al on al.id_attribute = a.id_attribute
  join {attribute_group_lang} gl on gl.id_attribute_group = a.id_attribute_group and gl.id_lang = al.id_lang
  where al.id_lang = (select lang from setup)
  union all
  select cast(concat_ws('-', s.id_product, nullif(s.id_product_attribute, '0')) as char), 'in stock',
    max(case when cast(s.quantity as signed) > 0 or uncounted or s.out_of_stock = '1' or (s.out_of_stock = '2' and oversells)
      then 'true' else 'false' end)
  from {stock_available} s join products on products.id_product = s.id_product cross join setup
  left join combinations on combinations.id_product_attribute = s.id_product_attribute
  where s.id_product_attribute = '0' or combinations.id is not null
  group by s.id_product, s.id_product_attribute
)
select item_id, property, value from facts
where item_id in (select cast(id_product as char) from products union select cast(id as char) from combinations)
