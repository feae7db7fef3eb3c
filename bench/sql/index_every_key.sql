-- Without these, CASCADE would scan a table for each deleted row.
SELECT DISTINCT format('CREATE INDEX ON %s (%I)', conrelid::regclass, attname)
FROM pg_constraint JOIN pg_attribute ON (attrelid, attnum) = (conrelid, conkey[1])
WHERE contype = 'f' AND conparentid = 0
  AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = conrelid AND indkey[0] = attnum AND indpred IS NULL) \gexec
