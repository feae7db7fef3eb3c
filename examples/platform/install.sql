-- A platform of four modules. It needs two services: "files" (s3) and "search" (any search engine).
\ir core.sql
\ir quick_search.sql
\ir queries.sql
\ir data_exports.sql
\ir snapshots.sql
