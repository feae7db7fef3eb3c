-- Names in this script, and in the function bodies that are bound as it runs, resolve only to the system's own.
SET LOCAL search_path = pg_catalog, pg_temp;
