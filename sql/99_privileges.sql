-- ALTER DEFAULT PRIVILEGES applies to these objects too, and whoever can write the registry can act as any role.
DO $$
DECLARE
  grantee regrole;
BEGIN
  FOR grantee IN
    SELECT DISTINCT r.oid FROM pg_default_acl, aclexplode(defaclacl) a JOIN pg_roles r ON r.oid = a.grantee
    WHERE NOT r.rolsuper
  LOOP
    PERFORM erasure.revoke_access(grantee);
  END LOOP;
END $$;

REVOKE ALL ON SCHEMA erasure FROM PUBLIC;
REVOKE ALL ON ALL ROUTINES IN SCHEMA erasure FROM PUBLIC;
REVOKE ALL ON ALL TABLES IN SCHEMA erasure FROM PUBLIC;
REVOKE ALL ON ALL SEQUENCES IN SCHEMA erasure FROM PUBLIC;

-- A migration or a restore that creates a guard needs this, which cannot be called other than as a trigger.
GRANT EXECUTE ON FUNCTION erasure.guard_row() TO PUBLIC;
