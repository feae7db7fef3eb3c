-- The tables that no module claims. They go after the modules' own.
CREATE TABLE workspaces (
  id bigint PRIMARY KEY,
  name text NOT NULL
);

CREATE TABLE records (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  workspace_id bigint NOT NULL REFERENCES workspaces,
  type text NOT NULL,
  title text NOT NULL
);
CREATE INDEX ON records (workspace_id);

SELECT erasure.register_workspace('workspaces', 'id', undecided => 'delete');
