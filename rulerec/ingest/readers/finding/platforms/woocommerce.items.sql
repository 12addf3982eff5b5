-- woocommerce_order_items.order_item_type posts.post_title posts.post_type
-- A row for each property of a WooCommerce product or variation.
with recursive products as (
  select p.ID as id, p.post_type, p.post_parent, p.post_title, p.post_content, p.post_status
  from {posts} p
  where p.post_type in ('product', 'product_variation') and p.post_status <> 'auto-draft'
), product_terms (id, taxonomy, term, parent) as (
  select r.object_id, x.taxonomy, x.term_id, x.parent
  from {term_relationships} r join {term_taxonomy} x on x.term_taxonomy_id = r.term_taxonomy_id
  union
  select product_terms.id, x.taxonomy, x.term_id, x.parent
  from product_terms join {term_taxonomy} x on x.term_id = product_terms.parent
), facts (item_id, property, value) as (
  select id, 'title', cast(post_title as char) from products
  union all
  select id, 'description', cast(post_content as char) from products
  union all
  select id, 'parent_id', cast(post_parent as char) from products where post_type = 'product_variation'
  union all
  select id, 'status', case when post_status = 'publish' then 'active' else 'draft' end from products
  union all
  select m.post_id, 'price', cast(min(cast(m.meta_value as decimal(18, 4))) as char)
  from {postmeta} m where m.meta_key = '_price' and m.meta_value <> '' group by m.post_id
  union all
  select m.post_id, 'stock status', cast(m.meta_value as char) from {postmeta} m where m.meta_key = '_stock_status'
  union all
  select m.post_id, cast(replace(substring(m.meta_key, 11), 'pa_', '') as char), cast(coalesce(t.name, m.meta_value) as char)
  from {postmeta} m
  left join ({terms} t join {term_taxonomy} x on x.term_id = t.term_id)
    on t.slug = m.meta_value and x.taxonomy = substring(m.meta_key, 11)
  where left(m.meta_key, 10) = 'attribute_'
  union all
  select id,
    cast(case when taxonomy = 'product_cat' then 'category' else substring(taxonomy, instr(taxonomy, '_') + 1) end as char),
    cast(t.name as char)
  from product_terms join {terms} t on t.term_id = product_terms.term
  where (taxonomy in ('product_cat', 'product_tag', 'product_brand') or left(taxonomy, 3) = 'pa_')
    and t.slug <> 'uncategorized'
  union all
  select id, 'hidden', 'true'
  from product_terms join {terms} t on t.term_id = product_terms.term
  where taxonomy = 'product_visibility' and t.slug in ('exclude-from-catalog', 'exclude-from-search')
  group by id having count(*) = 2
)
select item_id, property, value from facts join products on products.id = facts.item_id
