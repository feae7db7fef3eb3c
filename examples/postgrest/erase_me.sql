-- For PostgREST and Supabase: signed-in callers can erase themselves, and nobody else.
-- Run it as a superuser, with public as the exposed schema and authenticated as the signed-in role.

-- The wrappers run as this role. Callers themselves get no access to the extension.
CREATE ROLE erasure_wrapper NOLOGIN;
SELECT erasure.grant_access('erasure_wrapper', 'app');

CREATE FUNCTION public.jwt_subject() RETURNS text LANGUAGE sql STABLE
RETURN nullif(current_setting('request.jwt.claims', true), '')::jsonb ->> 'sub';

-- POST /rpc/erase_me
CREATE FUNCTION public.erase_me(idempotency_key text) RETURNS jsonb
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  receipt jsonb := erasure.erase_subject(public.jwt_subject(), idempotency_key);
BEGIN
  PERFORM set_config('response.status', erasure.http_status(receipt)::text, true);
  RETURN receipt;
END $$;

-- GET /rpc/my_erasure?operation_id=...
CREATE FUNCTION public.my_erasure(operation_id uuid) RETURNS jsonb
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp
RETURN erasure.status(public.jwt_subject(), operation_id);

-- With db-pre-request = "public.reject_erased", every other route answers an erased caller with 401.
CREATE FUNCTION public.reject_erased() RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  IF public.jwt_subject() IS NULL
     OR current_setting('request.path', true) IN ('/rpc/erase_me', '/rpc/my_erasure') THEN
    RETURN;
  END IF;
  IF erasure.is_fenced(public.jwt_subject()) THEN
    RAISE SQLSTATE 'PT401' USING MESSAGE = 'profile_erased';
  END IF;
END $$;

ALTER FUNCTION public.erase_me OWNER TO erasure_wrapper;
ALTER FUNCTION public.my_erasure OWNER TO erasure_wrapper;
ALTER FUNCTION public.reject_erased OWNER TO erasure_wrapper;
REVOKE ALL ON FUNCTION public.erase_me, public.my_erasure FROM PUBLIC;
GRANT EXECUTE ON FUNCTION public.erase_me, public.my_erasure TO authenticated;
