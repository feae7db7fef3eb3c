-- Declares every NO ACTION and RESTRICT key ON DELETE CASCADE.
BEGIN;
SELECT format('ALTER TABLE %s DROP CONSTRAINT %2$I, ADD CONSTRAINT %2$I %3$s ON DELETE CASCADE %4$s',
              conrelid::regclass, conname, substring(pg_get_constraintdef(k.oid) FROM '^.*REFERENCES [^)]*\)'),
              CASE relkind WHEN 'r' THEN 'NOT VALID' END)
FROM pg_constraint k JOIN pg_class c ON c.oid = conrelid
WHERE contype = 'f' AND conparentid = 0 AND confdeltype IN ('a', 'r') \gexec
COMMIT;
