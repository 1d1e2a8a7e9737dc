-- The next text of a contract keeps its author's YAML comments.
\pset format unaligned
\pset tuples_only on
SET client_min_messages = error;
CREATE EXTENSION etlantic CASCADE;
SELECT FROM etl_watch();

CREATE FUNCTION revised(contract text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM etl_contract_register(contract);
    RETURN etl_schema_propose('orders') #>> '{contract,text}';
END $$;
CREATE TYPE state AS ENUM ('new', 'paid', 'void');
CREATE TABLE orders (id bigint NOT NULL, state state, note text, added date);

SELECT $$# Orders, für alle
---
version: 1.0.0 # raised by each change
description:
  purpose: | # beside a block
    # no comment
    text

  # after a block
  usage: "a # in quotes" # beside quotes
  limitations: a#b
    and a second line # beside two lines
base: &base {required: true} # LOST with a key that only holds an anchor
tenant: &tenant shop # beside an anchor
schema:
  # above a table
  - name: orders # beside a table
    tags: [] # beside nothing
    properties:
      # above a field
      # in two lines
      - name: id
        <<: *base
        # above a type
        physicalType: int # beside a type
      # LOST with its field
      - name: dropped # LOST too
      - name: state
        enum: # beside a list
          - new # beside a value
          - old # LOST with its value
          # above a value
          - paid
      - {name: note, description: } # beside flow style
# at the end$$ AS contract \gset
SELECT revised(:'contract') AS next \gset
\echo :next

-- Line ends and a byte order mark change nothing, and a second revision moves no comment.
SELECT revised(v) = :'next'
FROM unnest(ARRAY[U&'\FEFF' || replace(:'contract', E'\n', E'\r\n'),
                  replace(:'contract', E'\n', E'\r'), replace(:'contract', E'\n', U&'\0085')]) v;
ALTER TABLE orders ADD more int;
SELECT regexp_replace(revised(:'next'), '  - name: more\n.*(?=# at)', '') =
       replace(:'next', '2.0.0', '2.1.0');

-- Whatever a text holds, the comments around it change no value, and none is lost.
SELECT count(*), count(*) FILTER (
           WHERE regexp_replace(commented, '  # beside\d| *# above\d\n', '', 'g') = plain
             AND regexp_count(commented, '# (above|beside)\d') = 6)
FROM unnest(ARRAY['', 'a', ' ', '\n', '#', '\u2028', '\U0001F600', ': ', repeat('k', 130)]) a,
     unnest(ARRAY['', 'a', '\n', '\n\n', ' # b', '\u2028', '\n\u2028']) b,
     format($$# above1
"%1$s": "%1$s" # beside1
list: # beside2
  # above2
  - "%1$s" # beside3
# above3
schema: [{name: orders}]
apiVersion: v3.9.0$$, a || b) contract,
     revised(contract) commented,
     revised(regexp_replace(contract, '# (above|beside)\d', '', 'g')) plain;
