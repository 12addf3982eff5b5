"""Made-up rows in the tables of WooCommerce, PrestaShop and Magento, with the columns that matter of each.

All three shops sold the same. Ann bought two mugs and a small tee on 1 March, and one mug was refunded. Bo's order was
cancelled. A guest bought the hat, which is now hidden. The large tee is sold out.
"""

_WOO_CATALOGUE = {
    "posts": """ID,post_type,post_status,post_parent,post_title,post_content,post_date_gmt
1,page,publish,0,About us,,2025-01-01 00:00:00
10,product,publish,0,Mug,<p>Blue.</p>,2025-01-01 00:00:00
11,revision,inherit,10,Mug,,2025-01-01 00:00:00
20,product,publish,0,Tee,Soft.,2025-01-01 00:00:00
21,product_variation,publish,20,Tee,,2025-01-01 00:00:00
22,product_variation,publish,20,Tee,,2025-01-01 00:00:00
30,product,publish,0,Hat,,2025-01-01 00:00:00
""",
    "postmeta": """post_id,meta_key,meta_value
10,_price,9.5
10,_stock_status,instock
20,_price,12
20,_price,14
21,_price,12
21,attribute_pa_size,s
22,_price,14
22,attribute_pa_size,l
22,_stock_status,outofstock
30,_price,20
""",
    "terms": "term_id,name,slug\n1,Wear,wear\n2,Tops,tops\n3,Home,home\n4,Small,s\n5,Large,l\n"
    "6,exclude-from-catalog,exclude-from-catalog\n7,exclude-from-search,exclude-from-search",
    "term_taxonomy": "term_taxonomy_id,term_id,taxonomy,parent\n11,1,product_cat,0\n12,2,product_cat,1\n"
    "13,3,product_cat,0\n14,4,pa_size,0\n15,5,pa_size,0\n16,6,product_visibility,0\n17,7,product_visibility,0",
    "term_relationships": "object_id,term_taxonomy_id\n10,13\n10,17\n20,12\n20,14\n20,15\n30,11\n30,16\n30,17",
    "woocommerce_order_items": """order_item_id,order_item_name,order_item_type,order_id
1,Mug,line_item,101
2,Tee - Small,line_item,101
3,Flat rate,shipping,101
4,Mug,line_item,102
5,Hat,line_item,103
6,Mug,line_item,104
7,Tee - Small,line_item,104
""",
    "woocommerce_order_itemmeta": "order_item_id,meta_key,meta_value\n"
    + "".join(
        f"{line},_product_id,{product}\n{line},_variation_id,{variation}\n{line},_qty,{quantity}\n"
        for line, product, variation, quantity in [
            *[(1, 10, 0, 2), (2, 20, 21, 1), (4, 10, 0, 1), (5, 30, 0, 1), (6, 10, 0, -1), (7, 20, 21, 0)]
        ]
    )
    + "1,_tax_class,reduced",
}
_WOO_ORDERS = """id,type,status,parent_order_id,date_created_gmt,customer_id,billing_email
101,shop_order,wc-completed,0,2025-03-01 10:00:00,7,ann@x.example
102,shop_order,wc-cancelled,0,2025-03-02 10:00:00,8,bo@x.example
103,shop_order,wc-processing,0,2025-03-03 10:00:00,0,cy@x.example
104,shop_order_refund,wc-completed,101,2025-03-09 10:00:00,NULL,NULL
"""
_WOO_OPTION = "option_name,option_value\nwoocommerce_custom_orders_table_enabled,"

WOOCOMMERCE = _WOO_CATALOGUE | {"wc_orders": _WOO_ORDERS, "options": _WOO_OPTION + "yes"}
WOOCOMMERCE_AS_POSTS = _WOO_CATALOGUE | {
    "wc_orders": _WOO_ORDERS.replace("cancelled", "completed"),  # left over, and out of date
    "options": _WOO_OPTION + "no",
    "posts": _WOO_CATALOGUE["posts"]
    + """101,shop_order,wc-completed,0,Order,,2025-03-01 10:00:00
102,shop_order,wc-cancelled,0,Order,,2025-03-02 10:00:00
103,shop_order,wc-processing,0,Order,,2025-03-03 10:00:00
104,shop_order_refund,wc-completed,101,Refund,,2025-03-09 10:00:00
""",
    "postmeta": _WOO_CATALOGUE["postmeta"]
    + "101,_customer_user,7\n102,_customer_user,8\n103,_customer_user,0\n103,_billing_email,cy@x.example",
}

PRESTASHOP = {
    "configuration": "name,value\nPS_LANG_DEFAULT,2\nPS_ORDER_OUT_OF_STOCK,0\nPS_SHOP_NAME,Fen",
    "customer": "id_customer,is_guest,email\n7,0,ann@x.example\n8,0,bo@x.example\n9,1,cy@x.example",
    "orders": """id_order,id_customer,current_state,valid,invoice_date,date_add
1,7,5,1,2025-03-05 09:00:00,2025-03-01 10:00:00
2,8,6,0,2025-03-05 09:00:00,2025-03-02 10:00:00
3,9,2,1,2025-03-05 09:00:00,2025-03-03 10:00:00
""",
    "order_detail": "id_order_detail,id_order,product_id,product_attribute_id,product_name,product_quantity,"
    "product_quantity_refunded,product_quantity_return\n"
    "1,1,1,0,Mug,2,1,1\n2,1,2,1,Tee - Size: Small,1,0,0\n3,2,1,0,Mug,1,0,0\n4,3,3,0,Hat,1,0,0",
    "product": "id_product,id_shop_default,id_manufacturer,id_category_default,quantity,price,active,visibility\n"
    "1,1,0,5,0,9.500000,1,both\n2,1,1,4,0,12.000000,1,both\n3,1,1,3,0,20.000000,1,both",
    "product_shop": "id_product,id_shop,price,active,visibility\n3,1,20.000000,0,both\n1,2,1.000000,0,none",
    "product_lang": "id_product,id_shop,id_lang,name,description\n"
    "1,1,1,Becher,\n1,1,2,Mug,<p>Blue.</p>\n2,1,1,Hemd,\n2,1,2,Tee,Soft.\n3,1,2,Hat,",
    "manufacturer": "id_manufacturer,name\n1,Nordo",
    "category": "id_category,id_parent,level_depth\n1,0,0\n2,1,1\n3,2,2\n4,3,3\n5,2,2",
    "category_lang": "id_category,id_lang,name\n1,2,Root\n2,2,Start\n3,2,Wear\n4,2,Tops\n4,1,Hemden\n5,2,Home",
    "category_product": "id_category,id_product\n2,1\n5,1\n4,2\n3,3",
    "product_attribute": "id_product_attribute,id_product,price\n1,2,0.000000\n2,2,2.000000",
    "product_attribute_combination": "id_attribute,id_product_attribute\n1,1\n2,2",
    "attribute": "id_attribute,id_attribute_group\n1,1\n2,1",
    "attribute_lang": "id_attribute,id_lang,name\n1,1,Klein\n1,2,Small\n2,2,Large",
    "attribute_group_lang": "id_attribute_group,id_lang,name\n1,1,Größe\n1,2,size",
    "feature_product": "id_feature,id_product,id_feature_value\n1,1,4",
    "feature_lang": "id_feature,id_lang,name\n1,1,Größe\n1,2,size",
    "feature_value_lang": "id_feature_value,id_lang,value\n4,1,Groß\n4,2,Large",
    "stock_available": "id_product,id_product_attribute,quantity,out_of_stock\n1,0,0,1\n2,0,3,2\n2,1,3,2\n2,2,0,2",
}

_VALUES = "entity_id,attribute_id,store_id,value\n"
MAGENTO = {
    "sales_order": """entity_id,increment_id,state,status,customer_id,customer_email,created_at
1,A001,complete,delivered_by_hand,7,ann@x.example,2025-03-01 10:00:00
2,A002,closed,closed,8,bo@x.example,2025-03-02 10:00:00
3,A003,processing,processing,NULL,cy@x.example,2025-03-03 10:00:00
""",
    "sales_order_item": """item_id,order_id,parent_item_id,product_id,product_type,sku,name,qty_ordered,qty_refunded
1,1,NULL,1,simple,MUG-engraved,Mug,2.0000,1.0000
2,1,NULL,2,configurable,TEE-S,Tee,1.0000,0.0000
3,1,2,3,simple,TEE-S,Tee,1.0000,0.0000
4,2,NULL,1,simple,MUG,Mug,1.0000,0.0000
5,3,NULL,5,simple,HAT,Hat,1.0000,0.0000
""",
    "sales_invoice_item": "entity_id,parent_id,order_item_id,product_id,sku,name\n1,1,1,1,MUG,Mug",
    "catalog_product_entity": "entity_id,sku\n1,MUG\n2,TEE\n3,TEE-S\n4,TEE-L\n5,HAT",
    "eav_attribute": "attribute_id,attribute_code,frontend_input,is_user_defined\n45,name,text,0\n73,name,text,0\n"
    "75,description,textarea,0\n77,price,price,0\n81,cost,price,1\n97,status,select,0\n99,visibility,select,0\n"
    "140,size,select,1\n141,material,multiselect,1",
    "eav_attribute_option": "option_id,attribute_id\n1,140\n2,140\n3,141\n13,141",
    "eav_attribute_option_value": "option_id,store_id,value\n1,0,Small\n1,1,Klein\n2,0,Large\n3,0,Wool\n13,0,Silk",
    "catalog_product_entity_varchar": _VALUES
    + "1,73,0,Mug\n1,73,1,Becher\n2,73,0,Tee\n3,73,0,Tee\n4,73,0,Tee\n5,73,0,Hat",
    "catalog_product_entity_text": _VALUES + '1,75,0,<p>Blue.</p>\n2,75,0,Soft.\n2,141,0,13\n5,141,0,"3,13"',
    "catalog_product_entity_int": _VALUES + "1,140,0,2\n1,99,0,4\n3,99,0,1\n3,140,0,1\n4,99,0,1\n4,140,0,2\n5,97,0,2",
    "catalog_product_entity_decimal": _VALUES + "1,77,0,9.500000\n1,81,0,3.000000\n3,77,0,12.000000\n"
    "4,77,0,14.000000\n5,77,0,20.000000",
    "catalog_product_super_link": "product_id,parent_id\n3,2\n4,2",
    "catalog_category_entity": "entity_id,path,level\n2,1/2,1\n3,1/2/3,2\n4,1/2/3/4,3\n30,1/2/30,2",
    "catalog_category_entity_varchar": _VALUES + "2,45,0,Default\n3,45,0,Wear\n4,45,0,Tops\n30,45,0,Home",
    "catalog_category_product": "category_id,product_id\n30,1\n4,2\n3,5",
    "cataloginventory_stock_item": "product_id,is_in_stock,manage_stock,use_config_manage_stock\n"
    "1,0,0,0\n2,1,1,1\n3,1,1,1\n4,0,1,1\n5,1,1,1",
}
