<?xml version="1.0" encoding="UTF-8"?>
<!-- The part of Riak's default schema that ringsim models. -->
<schema name="default" version="1.5">
  <fields>
    <field name="_yz_id" type="_yz_str"/>
    <field name="_yz_rt" type="_yz_str"/>
    <field name="_yz_rb" type="_yz_str"/>
    <field name="_yz_rk" type="_yz_str"/>
    <field name="_yz_err" type="_yz_str" stored="false"/>

    <field name="text" type="text_general" stored="false" multiValued="true"/>
    <dynamicField name="*_s" type="string"/>
    <dynamicField name="*_ss" type="string" multiValued="true"/>
    <dynamicField name="*_i" type="int"/>
    <dynamicField name="*_is" type="int" multiValued="true"/>
    <dynamicField name="*_l" type="long"/>
    <dynamicField name="*_ls" type="long" multiValued="true"/>
    <dynamicField name="*_f" type="float"/>
    <dynamicField name="*_fs" type="float" multiValued="true"/>
    <dynamicField name="*_d" type="double"/>
    <dynamicField name="*_ds" type="double" multiValued="true"/>
    <dynamicField name="*_b" type="boolean"/>
    <dynamicField name="*_bs" type="boolean" multiValued="true"/>
    <dynamicField name="*_dt" type="date"/>
    <dynamicField name="*_dts" type="date" multiValued="true"/>
    <dynamicField name="*_ti" type="int"/>
    <dynamicField name="*_tl" type="long"/>
    <dynamicField name="*_tf" type="float"/>
    <dynamicField name="*_td" type="double"/>
    <dynamicField name="*_tdt" type="date"/>
    <dynamicField name="*_t" type="text_general" stored="false"/>
    <dynamicField name="*_ts" type="text_general" stored="false" multiValued="true"/>
    <dynamicField name="*_tsd" type="text_general"/>
    <dynamicField name="*_tssd" type="text_general" multiValued="true"/>

    <!-- Riak has an analyser for each of these languages. Here they are all split into words. -->
    <dynamicField name="*_ar" type="text_general" multiValued="true"/>
    <dynamicField name="*_bg" type="text_general" multiValued="true"/>
    <dynamicField name="*_ca" type="text_general" multiValued="true"/>
    <dynamicField name="*_cjk" type="text_general" multiValued="true"/>
    <dynamicField name="*_ckb" type="text_general" multiValued="true"/>
    <dynamicField name="*_cz" type="text_general" multiValued="true"/>
    <dynamicField name="*_da" type="text_general" multiValued="true"/>
    <dynamicField name="*_de" type="text_general" multiValued="true"/>
    <dynamicField name="*_el" type="text_general" multiValued="true"/>
    <dynamicField name="*_en" type="text_general" multiValued="true"/>
    <dynamicField name="*_es" type="text_general" multiValued="true"/>
    <dynamicField name="*_eu" type="text_general" multiValued="true"/>
    <dynamicField name="*_fa" type="text_general" multiValued="true"/>
    <dynamicField name="*_fi" type="text_general" multiValued="true"/>
    <dynamicField name="*_fr" type="text_general" multiValued="true"/>
    <dynamicField name="*_ga" type="text_general" multiValued="true"/>
    <dynamicField name="*_gl" type="text_general" multiValued="true"/>
    <dynamicField name="*_hi" type="text_general" multiValued="true"/>
    <dynamicField name="*_hu" type="text_general" multiValued="true"/>
    <dynamicField name="*_hy" type="text_general" multiValued="true"/>
    <dynamicField name="*_id" type="text_general" multiValued="true"/>
    <dynamicField name="*_it" type="text_general" multiValued="true"/>
    <dynamicField name="*_ja" type="text_general" multiValued="true"/>
    <dynamicField name="*_lv" type="text_general" multiValued="true"/>
    <dynamicField name="*_nl" type="text_general" multiValued="true"/>
    <dynamicField name="*_no" type="text_general" multiValued="true"/>
    <dynamicField name="*_pt" type="text_general" multiValued="true"/>
    <dynamicField name="*_ro" type="text_general" multiValued="true"/>
    <dynamicField name="*_ru" type="text_general" multiValued="true"/>
    <dynamicField name="*_sv" type="text_general" multiValued="true"/>
    <dynamicField name="*_th" type="text_general" multiValued="true"/>
    <dynamicField name="*_tr" type="text_general" multiValued="true"/>

    <field name="counter" type="int"/>
    <field name="set" type="string" multiValued="true"/>
    <dynamicField name="*_counter" type="int"/>
    <dynamicField name="*_set" type="string" multiValued="true"/>
    <dynamicField name="*_register" type="string"/>
    <dynamicField name="*_flag" type="boolean"/>

    <dynamicField name="*" type="ignored"/>
  </fields>
  <uniqueKey>_yz_id</uniqueKey>
  <types>
    <fieldType name="_yz_str" class="solr.StrField" sortMissingLast="true"/>
    <fieldType name="string" class="solr.StrField" sortMissingLast="true"/>
    <fieldType name="text_general" class="solr.TextField"/>
    <fieldType name="int" class="solr.TrieIntField"/>
    <fieldType name="long" class="solr.TrieLongField"/>
    <fieldType name="float" class="solr.TrieFloatField"/>
    <fieldType name="double" class="solr.TrieDoubleField"/>
    <fieldType name="boolean" class="solr.BoolField" sortMissingLast="true"/>
    <fieldType name="date" class="solr.TrieDateField"/>
    <fieldType name="ignored" class="solr.StrField" indexed="false" stored="false" multiValued="true"/>
  </types>
</schema>
