
SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE FUNCTION public.refuse_audit_change() RETURNS trigger
    LANGUAGE plpgsql
    AS $$ BEGIN RAISE EXCEPTION 'the audit log is append-only'; END $$;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE public.admins (
    id text NOT NULL COLLATE pg_catalog."C",
    role text NOT NULL,
    client_secret_hash text NOT NULL,
    previous_secret_hash text,
    overlap_until timestamp with time zone,
    oidc_subject text,
    CONSTRAINT admins_role_check CHECK ((role = ANY (ARRAY['admin'::text, 'reader'::text])))
);
CREATE TABLE public.alert_notices (
    number bigint NOT NULL,
    receiver text NOT NULL COLLATE pg_catalog."C",
    alert bigint NOT NULL,
    status text NOT NULL,
    CONSTRAINT alert_notices_status_check CHECK ((status = ANY (ARRAY['open'::text, 'resolved'::text])))
);
ALTER TABLE public.alert_notices ALTER COLUMN number ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.alert_notices_number_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.alert_receivers (
    id text NOT NULL COLLATE pg_catalog."C",
    body json NOT NULL,
    last_error text
);
CREATE TABLE public.alerts (
    number bigint NOT NULL,
    code text NOT NULL,
    target text NOT NULL,
    subscriber text,
    message text NOT NULL,
    opened_at timestamp with time zone DEFAULT now() NOT NULL,
    resolved_at timestamp with time zone
);
ALTER TABLE public.alerts ALTER COLUMN number ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.alerts_number_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.archive_files (
    key text NOT NULL,
    table_name text NOT NULL,
    source_serial bigint NOT NULL,
    hour integer NOT NULL,
    rows bigint NOT NULL,
    bytes bigint NOT NULL,
    state text DEFAULT 'draft'::text NOT NULL,
    archived_at timestamp with time zone NOT NULL,
    changed_at timestamp with time zone DEFAULT now() NOT NULL,
    read_at timestamp with time zone,
    CONSTRAINT archive_files_state_check CHECK ((state = ANY (ARRAY['draft'::text, 'live'::text, 'retired'::text])))
);
CREATE TABLE public.archive_gaps (
    source_serial bigint NOT NULL,
    before_ms bigint NOT NULL
);
CREATE TABLE public.archive_positions (
    topic text NOT NULL,
    partition integer NOT NULL,
    next_offset bigint NOT NULL,
    state json NOT NULL
);
CREATE TABLE public.archive_switches (
    shard integer NOT NULL,
    config_number bigint NOT NULL,
    clocks json NOT NULL,
    archived_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE public.audience_exports (
    basis text NOT NULL,
    state text DEFAULT 'wanted'::text NOT NULL,
    asked_at timestamp with time zone DEFAULT now() NOT NULL,
    CONSTRAINT audience_exports_state_check CHECK ((state = ANY (ARRAY['wanted'::text, 'ready'::text, 'expired'::text])))
);
CREATE TABLE public.audience_lease (
    only_row boolean DEFAULT true NOT NULL,
    holder text DEFAULT ''::text NOT NULL,
    until timestamp with time zone DEFAULT '-infinity'::timestamp with time zone NOT NULL,
    CONSTRAINT audience_lease_only_row_check CHECK (only_row)
);
CREATE TABLE public.audiences (
    subscriber text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C",
    serial bigint NOT NULL,
    body json,
    directory text,
    listed bigint,
    tally json,
    tally_change bigint DEFAULT 0 NOT NULL,
    CONSTRAINT audiences_check CHECK (((directory IS NULL) = (body IS NOT NULL))),
    CONSTRAINT audiences_check1 CHECK (((listed IS NULL) = (directory IS NULL)))
);
CREATE TABLE public.audit (
    number bigint NOT NULL,
    at timestamp with time zone DEFAULT clock_timestamp() NOT NULL,
    actor text NOT NULL,
    address text,
    action text NOT NULL,
    kind text NOT NULL,
    key text NOT NULL COLLATE pg_catalog."C",
    subscriber text,
    before json,
    after json,
    subjects text[]
);
ALTER TABLE public.audit ALTER COLUMN number ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.audit_number_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.cell_table (
    only_row boolean DEFAULT true NOT NULL,
    file text NOT NULL,
    previous_file text,
    CONSTRAINT cell_table_only_row_check CHECK (only_row)
);
CREATE TABLE public.cluster (
    only_row boolean DEFAULT true NOT NULL,
    shard_count integer NOT NULL,
    quota_defaults json DEFAULT '{}'::json NOT NULL,
    audit_key text DEFAULT ((gen_random_uuid())::text || (gen_random_uuid())::text) NOT NULL,
    archive_days double precision,
    map_tiles json,
    CONSTRAINT cluster_only_row_check CHECK (only_row),
    CONSTRAINT cluster_shard_count_check CHECK ((shard_count > 0))
);
CREATE TABLE public.config_counter (
    only_row boolean DEFAULT true NOT NULL,
    last_change bigint DEFAULT 0 NOT NULL,
    last_serial bigint DEFAULT 0 NOT NULL,
    CONSTRAINT config_counter_only_row_check CHECK (only_row)
);
CREATE TABLE public.delivery_topics (
    name text NOT NULL COLLATE pg_catalog."C",
    subscriber text NOT NULL COLLATE pg_catalog."C",
    state text NOT NULL,
    CONSTRAINT delivery_topics_state_check CHECK ((state = ANY (ARRAY['creating'::text, 'ready'::text, 'deleting'::text])))
);
CREATE TABLE public.delivery_totals (
    subscriber text NOT NULL COLLATE pg_catalog."C",
    records bigint NOT NULL,
    bytes bigint NOT NULL
);
CREATE TABLE public.fences (
    subscriber text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C",
    serial bigint NOT NULL,
    body json NOT NULL,
    area json NOT NULL,
    refusal text
);
CREATE TABLE public.inquiries (
    id text NOT NULL,
    serial bigint NOT NULL,
    kind text NOT NULL,
    subscriber text,
    params json NOT NULL,
    state text DEFAULT 'queued'::text NOT NULL,
    attempt integer DEFAULT 0 NOT NULL,
    awaits_archive boolean DEFAULT false NOT NULL,
    result json,
    error json,
    actor json NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    heartbeat_at timestamp with time zone,
    finished_at timestamp with time zone,
    CONSTRAINT inquiries_state_check CHECK ((state = ANY (ARRAY['queued'::text, 'running'::text, 'succeeded'::text, 'failed'::text])))
);
ALTER TABLE public.inquiries ALTER COLUMN serial ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.inquiries_serial_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.jobs (
    id text NOT NULL,
    serial bigint NOT NULL,
    kind text NOT NULL,
    target text NOT NULL,
    params json NOT NULL,
    state text DEFAULT 'queued'::text NOT NULL,
    attempt integer DEFAULT 0 NOT NULL,
    failures integer DEFAULT 0 NOT NULL,
    progress real DEFAULT 0 NOT NULL,
    result json,
    error json,
    change_number bigint,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    started_at timestamp with time zone,
    heartbeat_at timestamp with time zone,
    finished_at timestamp with time zone,
    subscriber text GENERATED ALWAYS AS (
CASE
    WHEN (kind = 'audience'::text) THEN split_part(target, '/'::text, 1)
    ELSE NULL::text
END) STORED,
    actor json,
    CONSTRAINT jobs_check CHECK (((error IS NOT NULL) = (state = 'failed'::text))),
    CONSTRAINT jobs_check1 CHECK (((change_number IS NOT NULL) = (state = 'applied'::text))),
    CONSTRAINT jobs_state_check CHECK ((state = ANY (ARRAY['queued'::text, 'running'::text, 'applied'::text, 'failed'::text])))
);
CREATE TABLE public.live_tags (
    name text NOT NULL COLLATE pg_catalog."C",
    serial bigint NOT NULL,
    source text NOT NULL COLLATE pg_catalog."C",
    type text NOT NULL,
    body json NOT NULL,
    first_change bigint NOT NULL,
    started_by_ms bigint,
    history json
);
CREATE TABLE public.migrations (
    name character varying(255) NOT NULL,
    "timestamp" character varying(255) NOT NULL
);
CREATE TABLE public.migrations_lock (
    id character varying(255) NOT NULL,
    is_locked integer DEFAULT 0 NOT NULL
);
CREATE TABLE public.monitor (
    only_row boolean DEFAULT true NOT NULL,
    holder text DEFAULT ''::text NOT NULL,
    until timestamp with time zone DEFAULT '-infinity'::timestamp with time zone NOT NULL,
    reconciled_at timestamp with time zone DEFAULT now() NOT NULL,
    CONSTRAINT monitor_only_row_check CHECK (only_row)
);
CREATE TABLE public.opt_out_list (
    only_row boolean DEFAULT true NOT NULL,
    directory text NOT NULL,
    subjects bigint NOT NULL,
    CONSTRAINT opt_out_list_only_row_check CHECK (only_row)
);
CREATE TABLE public.opt_outs (
    subject text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.outbox (
    number bigint NOT NULL,
    kind text NOT NULL,
    key text NOT NULL,
    value json,
    forgotten_at timestamp with time zone
);
CREATE TABLE public.reconciliation_differences (
    reconciliation text NOT NULL,
    number integer NOT NULL,
    subject_hash text NOT NULL,
    difference json NOT NULL
);
CREATE TABLE public.retiring_principals (
    subscriber text NOT NULL COLLATE pg_catalog."C",
    principal text NOT NULL,
    until timestamp with time zone NOT NULL
);
CREATE TABLE public.samples (
    at timestamp with time zone NOT NULL,
    is_kept_long boolean NOT NULL,
    figures json NOT NULL
);
CREATE TABLE public.scenarios (
    id text NOT NULL COLLATE pg_catalog."C",
    serial bigint NOT NULL,
    source text NOT NULL COLLATE pg_catalog."C",
    body json NOT NULL
);
CREATE TABLE public.sign_in_codes (
    code_hash text NOT NULL,
    client_id text NOT NULL,
    secret_hash text NOT NULL,
    expires_at timestamp with time zone NOT NULL
);
CREATE TABLE public.sources (
    id text NOT NULL COLLATE pg_catalog."C",
    serial bigint NOT NULL,
    body json NOT NULL,
    start_offsets json NOT NULL,
    moves integer DEFAULT 0 NOT NULL,
    since_ms bigint DEFAULT 0 NOT NULL,
    resent_before_offset bigint DEFAULT 0 NOT NULL
);
CREATE TABLE public.staged_tag_sets (
    job text NOT NULL,
    attempt integer NOT NULL
);
CREATE TABLE public.stored_versions (
    key text NOT NULL,
    job text NOT NULL,
    attempt integer NOT NULL,
    state text DEFAULT 'draft'::text NOT NULL,
    retired_by bigint,
    retired_at timestamp with time zone,
    may_hold_erased boolean DEFAULT false NOT NULL,
    CONSTRAINT stored_versions_check CHECK (((retired_by IS NOT NULL) = (state = 'retired'::text))),
    CONSTRAINT stored_versions_state_check CHECK ((state = ANY (ARRAY['draft'::text, 'live'::text, 'retired'::text])))
);
CREATE TABLE public.subscribers (
    id text NOT NULL COLLATE pg_catalog."C",
    state text NOT NULL,
    secret text NOT NULL,
    client_secret_hash text NOT NULL,
    grants json NOT NULL,
    quotas json NOT NULL,
    suspended boolean DEFAULT false NOT NULL,
    generation integer DEFAULT 0 NOT NULL,
    previous_secret_hash text,
    overlap_until timestamp with time zone,
    oidc_subject text,
    kafka_principal text,
    fence_review json,
    CONSTRAINT subscribers_state_check CHECK ((state = ANY (ARRAY['active'::text, 'deleting'::text, 'deleted'::text])))
);
CREATE TABLE public.subscriptions (
    subscriber text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C",
    serial bigint NOT NULL,
    scenario text NOT NULL COLLATE pg_catalog."C",
    fences text[] NOT NULL,
    topic text NOT NULL COLLATE pg_catalog."C",
    body json NOT NULL,
    state text NOT NULL,
    reason json,
    activation bigint,
    activation_change bigint NOT NULL,
    ends_at_ms bigint,
    ends_in_future boolean NOT NULL,
    CONSTRAINT subscriptions_check CHECK (((activation IS NOT NULL) = (state = 'running'::text))),
    CONSTRAINT subscriptions_state_check CHECK ((state = ANY (ARRAY['running'::text, 'paused'::text, 'ended'::text])))
);
CREATE TABLE public.tag_deliveries (
    tag_set text NOT NULL COLLATE pg_catalog."C",
    fingerprint text NOT NULL,
    name text NOT NULL,
    marked_at_ms double precision NOT NULL,
    job text NOT NULL,
    taken_at timestamp with time zone DEFAULT clock_timestamp() NOT NULL
);
CREATE TABLE public.tag_set_versions (
    tag_set text NOT NULL COLLATE pg_catalog."C",
    version integer NOT NULL,
    directory text NOT NULL,
    tags json NOT NULL,
    subjects bigint NOT NULL,
    job text NOT NULL,
    mode text NOT NULL,
    loaded_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE public.tag_sets (
    id text NOT NULL COLLATE pg_catalog."C",
    directory text NOT NULL,
    tags json NOT NULL,
    subjects bigint NOT NULL,
    job text NOT NULL,
    loaded_at timestamp with time zone DEFAULT now() NOT NULL,
    version integer DEFAULT 1 NOT NULL,
    previous_version integer
);
CREATE TABLE public.tag_watches (
    tag_set text NOT NULL COLLATE pg_catalog."C",
    serial bigint NOT NULL,
    location text NOT NULL,
    every_seconds integer NOT NULL,
    body json NOT NULL,
    params json NOT NULL,
    next_look_at timestamp with time zone DEFAULT now() NOT NULL,
    looked_at timestamp with time zone,
    found json
);
INSERT INTO public.alert_receivers VALUES ('pager', '{"kind":"webhook","url":"http://127.0.0.1:1/hook-hunter3","authorization":"Bearer bearer-hunter4"}', NULL);
INSERT INTO public.archive_files VALUES ('archive/v1/events/1/2026-05-01-10/4bc9905f-7b00-4397-92f8-1cef291f237c.parquet', 'events', 1, 493786, 4, 1933, 'live', '2027-01-02 16:42:25.298+00', '2027-01-02 16:42:25.3492+00', NULL);
INSERT INTO public.archive_files VALUES ('archive/v1/matches/1/2026-05-01-10/af8f193d-4370-44a1-b1fd-268555fd7c51.parquet', 'matches', 1, 493786, 3, 2392, 'live', '2027-01-02 16:42:25.767+00', '2027-01-02 16:42:25.786515+00', '2027-01-02 16:42:28.185499+00');
INSERT INTO public.archive_files VALUES ('archive/v1/matches/1/2026-05-01-10/e24e4a45-b7d0-43af-8f24-a96f4cd9db33.parquet', 'matches', 1, 493786, 1, 2240, 'live', '2027-01-02 16:42:28.25+00', '2027-01-02 16:42:28.406372+00', '2027-01-02 16:42:28.702675+00');
INSERT INTO public.archive_positions VALUES ('weir.out.park.seen', 0, 1, '{"topicId":"7cfa5fc44b174e0cab187d0bdd02e735"}');
INSERT INTO public.archive_positions VALUES ('weir.shard-log', 0, 20, '{"configNumber":20,"clocksMs":{"1":1777629780001},"repeats":{"1":[{"topic":"feed","partition":0,"epoch":0,"nextOffset":4}]},"hasSkipped":false}');
INSERT INTO public.archive_positions VALUES ('weir.shard-log', 1, 20, '{"configNumber":20,"clocksMs":{"1":1777629780001},"repeats":{"1":[{"topic":"feed","partition":0,"epoch":0,"nextOffset":3}]},"hasSkipped":false}');
INSERT INTO public.archive_positions VALUES ('weir.out.shop.seen', 0, 3, '{"topicId":"63cc5183a6ab4156ac081c364eec9145"}');
INSERT INTO public.archive_switches VALUES (0, 1, '{}', '2027-01-02 16:42:21.145205+00');
INSERT INTO public.archive_switches VALUES (1, 1, '{}', '2027-01-02 16:42:21.145205+00');
INSERT INTO public.archive_switches VALUES (0, 3, '{}', '2027-01-02 16:42:21.569139+00');
INSERT INTO public.archive_switches VALUES (1, 3, '{}', '2027-01-02 16:42:21.569139+00');
INSERT INTO public.archive_switches VALUES (0, 4, '{}', '2027-01-02 16:42:22.099324+00');
INSERT INTO public.archive_switches VALUES (1, 4, '{}', '2027-01-02 16:42:22.099324+00');
INSERT INTO public.archive_switches VALUES (0, 6, '{}', '2027-01-02 16:42:22.591809+00');
INSERT INTO public.archive_switches VALUES (1, 6, '{}', '2027-01-02 16:42:22.591809+00');
INSERT INTO public.archive_switches VALUES (0, 10, '{}', '2027-01-02 16:42:23.046039+00');
INSERT INTO public.archive_switches VALUES (1, 10, '{}', '2027-01-02 16:42:23.046039+00');
INSERT INTO public.archive_switches VALUES (0, 13, '{}', '2027-01-02 16:42:23.602533+00');
INSERT INTO public.archive_switches VALUES (1, 13, '{}', '2027-01-02 16:42:23.602533+00');
INSERT INTO public.archive_switches VALUES (0, 16, '{}', '2027-01-02 16:42:24.178117+00');
INSERT INTO public.archive_switches VALUES (1, 16, '{}', '2027-01-02 16:42:24.178117+00');
INSERT INTO public.archive_switches VALUES (0, 18, '{}', '2027-01-02 16:42:24.739255+00');
INSERT INTO public.archive_switches VALUES (1, 18, '{}', '2027-01-02 16:42:24.739255+00');
INSERT INTO public.archive_switches VALUES (0, 20, '{}', '2027-01-02 16:42:25.3492+00');
INSERT INTO public.archive_switches VALUES (1, 20, '{}', '2027-01-02 16:42:25.3492+00');
INSERT INTO public.audience_lease VALUES (true, '499d5f21-ac09-44df-a75b-789882830ccb', '-infinity');
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES (1, '2027-01-02 16:42:19.948329+00', 'admin', '127.0.0.1', 'create', 'source', 'feed', NULL, NULL, '{"topics":["feed"],"format":"json","subject":"msisdn","countryCode":"86","nationalLength":11,"time":"ts","timeFormat":"epoch-ms","cell":"cell","fields":{"cell":"string","mb":"number"},"identifying":[],"latenessSeconds":0,"quietSeconds":0,"startFrom":"latest","paused":false,"resentBeforeOffset":0}', NULL);
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES (2, '2027-01-02 16:42:20.434178+00', 'admin', '127.0.0.1', 'create', 'source', 'billing', NULL, NULL, '{"topics":["billing"],"format":"avro","schemaRegistry":{"url":"http://127.0.0.1:1","username":"weir"},"subject":"msisdn","time":"ts","timeFormat":"epoch-ms","timeZone":"CST","fields":{},"identifying":[],"latenessSeconds":5,"quietSeconds":0,"startFrom":"latest","paused":true,"resentBeforeOffset":0}', NULL);
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES (3, '2027-01-02 16:42:20.490175+00', 'admin', '127.0.0.1', 'create', 'alert-receiver', 'pager', NULL, NULL, '{"id":"pager","kind":"webhook","origin":"http://127.0.0.1:1","lastError":null}', NULL);
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES (4, '2027-01-02 16:42:20.573763+00', 'admin', '127.0.0.1', 'create', 'job', '62bd3d83-7e62-4c0e-a015-9a6fc7049899', NULL, NULL, '{"kind":"cells","target":"cells","params":{"cell":"cell","lon":"lon","lat":"lat","crs":"wgs84"}}', NULL);
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES (5, '2027-01-02 16:42:20.676526+00', 'admin', '127.0.0.1', 'create', 'cells', 'cells', NULL, NULL, '{"file":"cells/62bd3d83-7e62-4c0e-a015-9a6fc7049899-1"}', NULL);
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES (6, '2027-01-02 16:42:21.360832+00', 'admin', '127.0.0.1', 'create', 'job', 'a472b11d-3896-48c2-b1ac-904fce0e817e', NULL, NULL, '{"kind":"tag-set","target":"crm","params":{"key":"msisdn","types":[],"mode":"replace","force":false}}', NULL);
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES (7, '2027-01-02 16:42:21.60218+00', 'admin', '127.0.0.1', 'create', 'tag-set', 'crm', NULL, NULL, '{"directory":"tag-set/a472b11d-3896-48c2-b1ac-904fce0e817e-1","tags":[{"name":"age","type":"number"}]}', NULL);
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES (8, '2027-01-02 16:42:21.888802+00', 'admin', '127.0.0.1', 'create', 'live-tag', 'mb7d', NULL, NULL, '{"serial":5,"type":"number","body":{"source":"feed","days":7,"kind":"sum","field":"mb"},"history":null}', NULL);
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES (9, '2027-01-02 16:42:22.333867+00', 'admin', '127.0.0.1', 'create', 'scenario', 'stay', NULL, NULL, '{"source":"feed","kind":"dwell"}', NULL);
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES (10, '2027-01-02 16:42:22.378893+00', 'admin', '127.0.0.1', 'create', 'scenario', 'used', NULL, NULL, '{"source":"feed","kind":"total","field":"mb","period":"month"}', NULL);
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES (11, '2027-01-02 16:42:22.413712+00', 'admin', '127.0.0.1', 'create', 'scenario', 'seen', NULL, NULL, '{"source":"feed","kind":"event"}', NULL);
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES (12, '2027-01-02 16:42:22.446499+00', 'admin', '127.0.0.1', 'opt-out', 'subject', '', NULL, NULL, '{}', '{b3b26b2fdf8f54a16311a04724923ade}');
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES (13, '2027-01-02 16:42:22.831731+00', 'admin', '127.0.0.1', 'create', 'subscriber', 'shop', 'shop', NULL, '{"id":"shop","grants":{"scenarios":"*","tags":"*","fields":"*","subjectIds":"pseudonym"},"quotas":{},"suspended":false}', NULL);
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES (14, '2027-01-02 16:42:22.914831+00', 'subscriber.shop', '127.0.0.1', 'create', 'fence', 'shop/lake', 'shop', NULL, '{"area":{"kind":"circle","lon":120,"lat":30,"radiusMeters":500,"bufferMeters":0},"graceSeconds":120,"silenceSeconds":7200}', NULL);
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES (15, '2027-01-02 16:42:22.978807+00', 'subscriber.shop', '127.0.0.1', 'create', 'fence', 'shop/wide', 'shop', NULL, '{"area":{"kind":"polygons","polygons":[[[-100,0,100,0,100,50,-100,50]]],"bufferMeters":0},"graceSeconds":120,"silenceSeconds":7200}', NULL);
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES (16, '2027-01-02 16:42:23.095919+00', 'subscriber.shop', '127.0.0.1', 'create', 'channel', 'weir.out.shop.stay', 'shop', NULL, '{"topic":"weir.out.shop.stay"}', NULL);
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES (17, '2027-01-02 16:42:23.11012+00', 'subscriber.shop', '127.0.0.1', 'create', 'subscription', 'shop/wide', 'shop', NULL, '{"scenario":"stay","params":{"fences":["wide"],"seconds":1800},"filter":{"tags":{"age":[41]}},"tags":[],"cooldownSeconds":0,"oncePerSubject":false,"includePresent":false,"format":"json","running":true}', NULL);
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES (18, '2027-01-02 16:42:23.171209+00', 'subscriber.shop', '127.0.0.1', 'create', 'subscription', 'shop/stay', 'shop', NULL, '{"scenario":"stay","params":{"fences":["lake"],"seconds":1800},"tags":["age","mb7d"],"cooldownSeconds":0,"oncePerSubject":false,"includePresent":false,"format":"json","running":true}', NULL);
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES (19, '2027-01-02 16:42:23.206444+00', 'subscriber.shop', '127.0.0.1', 'create', 'channel', 'weir.out.shop.used', 'shop', NULL, '{"topic":"weir.out.shop.used"}', NULL);
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES (20, '2027-01-02 16:42:23.213672+00', 'subscriber.shop', '127.0.0.1', 'create', 'subscription', 'shop/used', 'shop', NULL, '{"scenario":"used","params":{"value":100},"tags":[],"cooldownSeconds":0,"oncePerSubject":false,"includePresent":false,"format":"json","running":true}', NULL);
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES (21, '2027-01-02 16:42:23.235724+00', 'subscriber.shop', '127.0.0.1', 'create', 'channel', 'weir.out.shop.seen', 'shop', NULL, '{"topic":"weir.out.shop.seen"}', NULL);
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES (22, '2027-01-02 16:42:23.240399+00', 'subscriber.shop', '127.0.0.1', 'create', 'subscription', 'shop/once', 'shop', NULL, '{"scenario":"seen","params":{},"tags":[],"cooldownSeconds":0,"oncePerSubject":true,"includePresent":false,"format":"json","running":true}', NULL);
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES (23, '2027-01-02 16:42:24.20331+00', 'admin', '127.0.0.1', 'create', 'subscriber', 'bank', 'bank', NULL, '{"id":"bank","grants":{"scenarios":"*","tags":"*","fields":"*","subjectIds":"plain"},"quotas":{"matchesPerDay":0},"suspended":false}', NULL);
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES (24, '2027-01-02 16:42:24.246647+00', 'subscriber.bank', '127.0.0.1', 'create', 'channel', 'weir.out.bank.seen', 'bank', NULL, '{"topic":"weir.out.bank.seen"}', NULL);
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES (25, '2027-01-02 16:42:24.24909+00', 'subscriber.bank', '127.0.0.1', 'create', 'subscription', 'bank/held', 'bank', NULL, '{"scenario":"seen","params":{},"filter":{"tags":{"age":[29]}},"tags":[],"cooldownSeconds":0,"oncePerSubject":false,"includePresent":false,"format":"json","running":true}', NULL);
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES (26, '2027-01-02 16:42:24.757125+00', 'admin', '127.0.0.1', 'create', 'subscriber', 'park', 'park', NULL, '{"id":"park","grants":{"scenarios":"*","tags":"*","fields":"*","subjectIds":"pseudonym","area":{"cells":["lake"],"crs":"wgs84","bufferMeters":0}},"quotas":{},"suspended":false}', NULL);
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES (27, '2027-01-02 16:42:24.789432+00', 'subscriber.park', '127.0.0.1', 'create', 'channel', 'weir.out.park.seen', 'park', NULL, '{"topic":"weir.out.park.seen"}', NULL);
INSERT INTO public.audit OVERRIDING SYSTEM VALUE VALUES (28, '2027-01-02 16:42:24.791398+00', 'subscriber.park', '127.0.0.1', 'create', 'subscription', 'park/probe', 'park', NULL, '{"scenario":"seen","params":{},"filter":{"event":{"cell":["home"]}},"tags":[],"cooldownSeconds":0,"oncePerSubject":false,"includePresent":false,"format":"json","running":true}', NULL);
INSERT INTO public.cell_table VALUES (true, 'cells/62bd3d83-7e62-4c0e-a015-9a6fc7049899-1', NULL);
INSERT INTO public.cluster VALUES (true, 2, '{}', '45391b8d-7100-4ea5-aa21-a3781d3229483deb6c58-4fa6-4663-9428-3b71785c0c1c', 3650, NULL);
INSERT INTO public.config_counter VALUES (true, 20, 16);
INSERT INTO public.delivery_topics VALUES ('weir.out.shop.stay', 'shop', 'ready');
INSERT INTO public.delivery_topics VALUES ('weir.out.shop.used', 'shop', 'ready');
INSERT INTO public.delivery_topics VALUES ('weir.out.shop.seen', 'shop', 'ready');
INSERT INTO public.delivery_topics VALUES ('weir.out.bank.seen', 'bank', 'ready');
INSERT INTO public.delivery_topics VALUES ('weir.out.park.seen', 'park', 'ready');
INSERT INTO public.delivery_totals VALUES ('park', 1, 302);
INSERT INTO public.delivery_totals VALUES ('shop', 3, 900);
INSERT INTO public.fences VALUES ('shop', 'lake', 9, '{"circle":{"lon":120,"lat":30,"radiusMeters":500},"crs":"wgs84","bufferMeters":0,"graceSeconds":120,"silenceSeconds":7200}', '{"kind":"circle","lon":120,"lat":30,"radiusMeters":500,"bufferMeters":0}', NULL);
INSERT INTO public.fences VALUES ('shop', 'wide', 10, '{"geometry":{"type":"Polygon","coordinates":[[[-100,0],[100,0],[100,50],[-100,50],[-100,0]]]},"crs":"wgs84","bufferMeters":0,"graceSeconds":120,"silenceSeconds":7200}', '{"kind":"polygons","polygons":[[[-100,0,100,0,100,50,-100,50]]],"bufferMeters":0}', NULL);
INSERT INTO public.jobs VALUES ('62bd3d83-7e62-4c0e-a015-9a6fc7049899', 3, 'cells', 'cells', '{"cell":"cell","lon":"lon","lat":"lat","crs":"wgs84"}', 'applied', 1, 0, 1, '{"cells":2,"warnings":[]}', NULL, 3, '2027-01-02 16:42:20.563577+00', '2027-01-02 16:42:20.597072+00', '2027-01-02 16:42:20.669565+00', '2027-01-02 16:42:20.669565+00', DEFAULT, '{"name":"admin","address":"127.0.0.1"}');
INSERT INTO public.jobs VALUES ('a472b11d-3896-48c2-b1ac-904fce0e817e', 4, 'tag-set', 'crm', '{"key":"msisdn","types":[],"mode":"replace","force":false}', 'applied', 1, 0, 1, '{"subjects":3,"tags":1,"warnings":[],"version":1}', NULL, 4, '2027-01-02 16:42:21.357386+00', '2027-01-02 16:42:21.376292+00', '2027-01-02 16:42:21.547395+00', '2027-01-02 16:42:21.547395+00', DEFAULT, '{"name":"admin","address":"127.0.0.1"}');
INSERT INTO public.live_tags VALUES ('mb7d', 5, 'feed', 'number', '{"source":"feed","days":7,"kind":"sum","field":"mb"}', 5, 1798908139910, NULL);
INSERT INTO public.migrations VALUES ('0001-config', '2027-01-02T16:42:16.019Z');
INSERT INTO public.migrations VALUES ('0002-tables', '2027-01-02T16:42:16.113Z');
INSERT INTO public.migrations VALUES ('0003-source-places', '2027-01-02T16:42:16.117Z');
INSERT INTO public.migrations VALUES ('0004-audiences', '2027-01-02T16:42:16.181Z');
INSERT INTO public.migrations VALUES ('0005-accounts', '2027-01-02T16:42:16.270Z');
INSERT INTO public.migrations VALUES ('0006-history', '2027-01-02T16:42:16.402Z');
INSERT INTO public.migrations VALUES ('0007-console', '2027-01-02T16:42:16.414Z');
INSERT INTO public.migrations_lock VALUES ('migration_lock', 0);
INSERT INTO public.monitor VALUES (true, 'fc13a98a-3197-4c70-819d-a762cff995b1', '-infinity', '2027-01-02 16:42:15.908773+00');
INSERT INTO public.opt_outs VALUES ('13900000003');
INSERT INTO public.outbox VALUES (1, 'source', 'feed', '{"serial":1,"body":{"topics":["feed"],"format":"json","subject":"msisdn","countryCode":"86","nationalLength":11,"time":"ts","timeFormat":"epoch-ms","cell":"cell","fields":{"cell":"string","mb":"number"},"identifying":[],"latenessSeconds":0,"quietSeconds":0,"startFrom":"latest","paused":false},"startOffsets":[["feed",[0]]],"moves":0,"resentBeforeOffset":0}', NULL);
INSERT INTO public.outbox VALUES (2, 'source', 'billing', '{"serial":2,"body":{"topics":["billing"],"format":"avro","schemaRegistry":{"url":"http://127.0.0.1:1","username":"weir","password":"registry-hunter2"},"subject":"msisdn","time":"ts","timeFormat":"epoch-ms","timeZone":"CST","fields":{},"identifying":[],"latenessSeconds":5,"quietSeconds":0,"startFrom":"latest","paused":true},"startOffsets":[],"moves":0,"resentBeforeOffset":0}', NULL);
INSERT INTO public.outbox VALUES (3, 'cells', 'cells', '{"file":"cells/62bd3d83-7e62-4c0e-a015-9a6fc7049899-1"}', NULL);
INSERT INTO public.outbox VALUES (4, 'tag-set', 'crm', '{"directory":"tag-set/a472b11d-3896-48c2-b1ac-904fce0e817e-1","tags":[{"name":"age","type":"number"}]}', NULL);
INSERT INTO public.outbox VALUES (5, 'live-tag', 'mb7d', '{"serial":5,"type":"number","body":{"source":"feed","days":7,"kind":"sum","field":"mb"},"history":null}', NULL);
INSERT INTO public.outbox VALUES (6, 'scenario', 'stay', '{"serial":6,"body":{"source":"feed","kind":"dwell"}}', NULL);
INSERT INTO public.outbox VALUES (7, 'scenario', 'used', '{"serial":7,"body":{"source":"feed","kind":"total","field":"mb","period":"month"}}', NULL);
INSERT INTO public.outbox VALUES (8, 'scenario', 'seen', '{"serial":8,"body":{"source":"feed","kind":"event"}}', NULL);
INSERT INTO public.outbox VALUES (9, 'opt-out', '13900000003', '{}', NULL);
INSERT INTO public.outbox VALUES (10, 'subscriber', 'shop', '{"secret":"93b91d9827432d5e1428886be84a26d385b52aa35e50aa550897ce152e12b327","grants":{"scenarios":"*","tags":"*","fields":"*","subjectIds":"pseudonym"},"quotas":{}}', NULL);
INSERT INTO public.outbox VALUES (11, 'fence', 'shop/lake', '{"serial":9,"subscriber":"shop","id":"lake","area":{"kind":"circle","lon":120,"lat":30,"radiusMeters":500,"bufferMeters":0},"graceSeconds":120,"silenceSeconds":7200}', NULL);
INSERT INTO public.outbox VALUES (12, 'fence', 'shop/wide', '{"serial":10,"subscriber":"shop","id":"wide","area":{"kind":"polygons","polygons":[[[-100,0,100,0,100,50,-100,50]]],"bufferMeters":0},"graceSeconds":120,"silenceSeconds":7200}', NULL);
INSERT INTO public.outbox VALUES (13, 'subscription', 'shop/wide', '{"serial":11,"subscriber":"shop","id":"wide","body":{"scenario":"stay","params":{"fences":["wide"],"seconds":1800},"filter":{"tags":{"age":[41]}},"tags":[],"cooldownSeconds":0,"oncePerSubject":false,"includePresent":false,"format":"json"},"topic":"weir.out.shop.stay","activation":11}', NULL);
INSERT INTO public.outbox VALUES (14, 'subscription', 'shop/stay', '{"serial":12,"subscriber":"shop","id":"stay","body":{"scenario":"stay","params":{"fences":["lake"],"seconds":1800},"tags":["age","mb7d"],"cooldownSeconds":0,"oncePerSubject":false,"includePresent":false,"format":"json"},"topic":"weir.out.shop.stay","activation":12}', NULL);
INSERT INTO public.outbox VALUES (15, 'subscription', 'shop/used', '{"serial":13,"subscriber":"shop","id":"used","body":{"scenario":"used","params":{"value":100},"tags":[],"cooldownSeconds":0,"oncePerSubject":false,"includePresent":false,"format":"json"},"topic":"weir.out.shop.used","activation":13}', NULL);
INSERT INTO public.outbox VALUES (16, 'subscription', 'shop/once', '{"serial":14,"subscriber":"shop","id":"once","body":{"scenario":"seen","params":{},"tags":[],"cooldownSeconds":0,"oncePerSubject":true,"includePresent":false,"format":"json"},"topic":"weir.out.shop.seen","activation":14}', NULL);
INSERT INTO public.outbox VALUES (17, 'subscriber', 'bank', '{"secret":"bb547f7c98d2463f2162e488e3b95381a68c4ad4ec4b7cc26b3b950ba1b153be","grants":{"scenarios":"*","tags":"*","fields":"*","subjectIds":"plain"},"quotas":{"matchesPerDay":0}}', NULL);
INSERT INTO public.outbox VALUES (18, 'subscription', 'bank/held', '{"serial":15,"subscriber":"bank","id":"held","body":{"scenario":"seen","params":{},"filter":{"tags":{"age":[29]}},"tags":[],"cooldownSeconds":0,"oncePerSubject":false,"includePresent":false,"format":"json"},"topic":"weir.out.bank.seen","activation":15}', NULL);
INSERT INTO public.outbox VALUES (19, 'subscriber', 'park', '{"secret":"f81c7c14686ccd537be30967c3f9275b1607a8cfe4b50d892083d4ff04ea826f","grants":{"scenarios":"*","tags":"*","fields":"*","subjectIds":"pseudonym","area":{"cells":["lake"],"crs":"wgs84","bufferMeters":0}},"quotas":{}}', NULL);
INSERT INTO public.outbox VALUES (20, 'subscription', 'park/probe', '{"serial":16,"subscriber":"park","id":"probe","body":{"scenario":"seen","params":{},"filter":{"event":{"cell":["home"]}},"tags":[],"cooldownSeconds":0,"oncePerSubject":false,"includePresent":false,"format":"json"},"topic":"weir.out.park.seen","activation":16}', NULL);
INSERT INTO public.samples VALUES ('2027-01-02 16:42:27.839+00', true, '{"at":"2027-01-02T16:42:27.839Z","sources":[{"id":"billing","state":"paused","producedRate":0,"readRate":0,"backlog":0,"delaySeconds":null},{"id":"feed","state":"flowing","producedRate":0,"readRate":0,"backlog":0,"delaySeconds":21278367.839}],"matching":{"shards":2,"eventRate":0,"backlog":2,"delaySeconds":0,"busyShare":0},"delivery":{"rate":0,"held":1,"queueFill":0},"archive":{"backlog":2},"subscribers":[{"id":"bank","matchedRate":0,"deliveredRate":0,"held":1,"lag":null,"delaySeconds":21278367.839,"sentToday":0,"dailyLimit":0},{"id":"park","matchedRate":0,"deliveredRate":0,"held":0,"lag":null,"delaySeconds":21278367.839,"sentToday":1,"dailyLimit":null},{"id":"shop","matchedRate":0,"deliveredRate":0,"held":0,"lag":null,"delaySeconds":21278367.839,"sentToday":2,"dailyLimit":null}],"bottleneck":{"stage":"feed","message":"The events of \"feed\" are 21278368 s old when they reach Kafka","advice":"Weir keeps up. Look at what produces them, and at the source''s timeZone"}}');
INSERT INTO public.scenarios VALUES ('stay', 6, 'feed', '{"source":"feed","kind":"dwell"}');
INSERT INTO public.scenarios VALUES ('used', 7, 'feed', '{"source":"feed","kind":"total","field":"mb","period":"month"}');
INSERT INTO public.scenarios VALUES ('seen', 8, 'feed', '{"source":"feed","kind":"event"}');
INSERT INTO public.sources VALUES ('feed', 1, '{"topics":["feed"],"format":"json","subject":"msisdn","countryCode":"86","nationalLength":11,"time":"ts","timeFormat":"epoch-ms","cell":"cell","fields":{"cell":"string","mb":"number"},"identifying":[],"latenessSeconds":0,"quietSeconds":0,"startFrom":"latest","paused":false}', '[["feed",[0]]]', 0, 1798908139910, 0);
INSERT INTO public.sources VALUES ('billing', 2, '{"topics":["billing"],"format":"avro","schemaRegistry":{"url":"http://127.0.0.1:1","username":"weir","password":"registry-hunter2"},"subject":"msisdn","time":"ts","timeFormat":"epoch-ms","timeZone":"CST","fields":{},"identifying":[],"latenessSeconds":5,"quietSeconds":0,"startFrom":"latest","paused":true}', '[]', 0, 1798908140050, 0);
INSERT INTO public.stored_versions VALUES ('cells/62bd3d83-7e62-4c0e-a015-9a6fc7049899-1', '62bd3d83-7e62-4c0e-a015-9a6fc7049899', 1, 'live', NULL, NULL, false);
INSERT INTO public.stored_versions VALUES ('tag-set/a472b11d-3896-48c2-b1ac-904fce0e817e-1', 'a472b11d-3896-48c2-b1ac-904fce0e817e', 1, 'live', NULL, NULL, false);
INSERT INTO public.subscribers VALUES ('shop', 'active', '93b91d9827432d5e1428886be84a26d385b52aa35e50aa550897ce152e12b327', 'ed07e0db63c3363f230663de5e0092e14ba80f1c43b4541cfbf648462695d974', '{"scenarios":"*","tags":"*","fields":"*","subjectIds":"pseudonym"}', '{}', false, 0, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.subscribers VALUES ('bank', 'active', 'bb547f7c98d2463f2162e488e3b95381a68c4ad4ec4b7cc26b3b950ba1b153be', 'fab12ec7e3670bb6dcfcd9961c777e4eff10b49d561ff332fbfdd4ff29be800c', '{"scenarios":"*","tags":"*","fields":"*","subjectIds":"plain"}', '{"matchesPerDay":0}', false, 0, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.subscribers VALUES ('park', 'active', 'f81c7c14686ccd537be30967c3f9275b1607a8cfe4b50d892083d4ff04ea826f', 'a6dd71cd977a698f5b9a4fe0ba0c9b65c03c3b32337c75c5f679462e9173bcb6', '{"scenarios":"*","tags":"*","fields":"*","subjectIds":"pseudonym","area":{"cells":["lake"],"crs":"wgs84","bufferMeters":0}}', '{}', false, 0, NULL, NULL, NULL, NULL, NULL);
INSERT INTO public.subscriptions VALUES ('shop', 'wide', 11, 'stay', '{wide}', 'weir.out.shop.stay', '{"scenario":"stay","params":{"fences":["wide"],"seconds":1800},"filter":{"tags":{"age":[41]}},"tags":[],"cooldownSeconds":0,"oncePerSubject":false,"includePresent":false,"format":"json"}', 'running', 'null', 11, 13, NULL, false);
INSERT INTO public.subscriptions VALUES ('shop', 'stay', 12, 'stay', '{lake}', 'weir.out.shop.stay', '{"scenario":"stay","params":{"fences":["lake"],"seconds":1800},"tags":["age","mb7d"],"cooldownSeconds":0,"oncePerSubject":false,"includePresent":false,"format":"json"}', 'running', 'null', 12, 14, NULL, false);
INSERT INTO public.subscriptions VALUES ('shop', 'used', 13, 'used', '{}', 'weir.out.shop.used', '{"scenario":"used","params":{"value":100},"tags":[],"cooldownSeconds":0,"oncePerSubject":false,"includePresent":false,"format":"json"}', 'running', 'null', 13, 15, NULL, false);
INSERT INTO public.subscriptions VALUES ('shop', 'once', 14, 'seen', '{}', 'weir.out.shop.seen', '{"scenario":"seen","params":{},"tags":[],"cooldownSeconds":0,"oncePerSubject":true,"includePresent":false,"format":"json"}', 'running', 'null', 14, 16, NULL, false);
INSERT INTO public.subscriptions VALUES ('bank', 'held', 15, 'seen', '{}', 'weir.out.bank.seen', '{"scenario":"seen","params":{},"filter":{"tags":{"age":[29]}},"tags":[],"cooldownSeconds":0,"oncePerSubject":false,"includePresent":false,"format":"json"}', 'running', 'null', 15, 18, NULL, false);
INSERT INTO public.subscriptions VALUES ('park', 'probe', 16, 'seen', '{}', 'weir.out.park.seen', '{"scenario":"seen","params":{},"filter":{"event":{"cell":["home"]}},"tags":[],"cooldownSeconds":0,"oncePerSubject":false,"includePresent":false,"format":"json"}', 'running', 'null', 16, 20, NULL, false);
INSERT INTO public.tag_set_versions VALUES ('crm', 1, 'tag-set/a472b11d-3896-48c2-b1ac-904fce0e817e-1', '[{"name":"age","type":"number"}]', 3, 'a472b11d-3896-48c2-b1ac-904fce0e817e', 'replace', '2027-01-02 16:42:21.547395+00');
INSERT INTO public.tag_sets VALUES ('crm', 'tag-set/a472b11d-3896-48c2-b1ac-904fce0e817e-1', '[{"name":"age","type":"number"}]', 3, 'a472b11d-3896-48c2-b1ac-904fce0e817e', '2027-01-02 16:42:21.547395+00', 1, NULL);
SELECT pg_catalog.setval('public.alert_notices_number_seq', 1, false);
SELECT pg_catalog.setval('public.alerts_number_seq', 1, false);
SELECT pg_catalog.setval('public.audit_number_seq', 28, true);
SELECT pg_catalog.setval('public.inquiries_serial_seq', 2, true);
ALTER TABLE ONLY public.admins
    ADD CONSTRAINT admins_oidc_subject_key UNIQUE (oidc_subject);
ALTER TABLE ONLY public.admins
    ADD CONSTRAINT admins_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.alert_notices
    ADD CONSTRAINT alert_notices_pkey PRIMARY KEY (number);
ALTER TABLE ONLY public.alert_receivers
    ADD CONSTRAINT alert_receivers_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.alerts
    ADD CONSTRAINT alerts_pkey PRIMARY KEY (number);
ALTER TABLE ONLY public.archive_files
    ADD CONSTRAINT archive_files_pkey PRIMARY KEY (key);
ALTER TABLE ONLY public.archive_gaps
    ADD CONSTRAINT archive_gaps_pkey PRIMARY KEY (source_serial);
ALTER TABLE ONLY public.archive_positions
    ADD CONSTRAINT archive_positions_pkey PRIMARY KEY (topic, partition);
ALTER TABLE ONLY public.archive_switches
    ADD CONSTRAINT archive_switches_pkey PRIMARY KEY (shard, config_number);
ALTER TABLE ONLY public.audience_exports
    ADD CONSTRAINT audience_exports_pkey PRIMARY KEY (basis);
ALTER TABLE ONLY public.audience_lease
    ADD CONSTRAINT audience_lease_pkey PRIMARY KEY (only_row);
ALTER TABLE ONLY public.audiences
    ADD CONSTRAINT audiences_pkey PRIMARY KEY (subscriber, id);
ALTER TABLE ONLY public.audiences
    ADD CONSTRAINT audiences_serial_key UNIQUE (serial);
ALTER TABLE ONLY public.audit
    ADD CONSTRAINT audit_pkey PRIMARY KEY (number);
ALTER TABLE ONLY public.cell_table
    ADD CONSTRAINT cell_table_pkey PRIMARY KEY (only_row);
ALTER TABLE ONLY public.cluster
    ADD CONSTRAINT cluster_pkey PRIMARY KEY (only_row);
ALTER TABLE ONLY public.config_counter
    ADD CONSTRAINT config_counter_pkey PRIMARY KEY (only_row);
ALTER TABLE ONLY public.delivery_topics
    ADD CONSTRAINT delivery_topics_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.delivery_totals
    ADD CONSTRAINT delivery_totals_pkey PRIMARY KEY (subscriber);
ALTER TABLE ONLY public.fences
    ADD CONSTRAINT fences_pkey PRIMARY KEY (subscriber, id);
ALTER TABLE ONLY public.inquiries
    ADD CONSTRAINT inquiries_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.inquiries
    ADD CONSTRAINT inquiries_serial_key UNIQUE (serial);
ALTER TABLE ONLY public.jobs
    ADD CONSTRAINT jobs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.jobs
    ADD CONSTRAINT jobs_serial_key UNIQUE (serial);
ALTER TABLE ONLY public.live_tags
    ADD CONSTRAINT live_tags_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.live_tags
    ADD CONSTRAINT live_tags_serial_key UNIQUE (serial);
ALTER TABLE ONLY public.migrations_lock
    ADD CONSTRAINT migrations_lock_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.migrations
    ADD CONSTRAINT migrations_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.monitor
    ADD CONSTRAINT monitor_pkey PRIMARY KEY (only_row);
ALTER TABLE ONLY public.opt_out_list
    ADD CONSTRAINT opt_out_list_pkey PRIMARY KEY (only_row);
ALTER TABLE ONLY public.opt_outs
    ADD CONSTRAINT opt_outs_pkey PRIMARY KEY (subject);
ALTER TABLE ONLY public.outbox
    ADD CONSTRAINT outbox_pkey PRIMARY KEY (number);
ALTER TABLE ONLY public.reconciliation_differences
    ADD CONSTRAINT reconciliation_differences_pkey PRIMARY KEY (reconciliation, number);
ALTER TABLE ONLY public.retiring_principals
    ADD CONSTRAINT retiring_principals_pkey PRIMARY KEY (subscriber, principal);
ALTER TABLE ONLY public.samples
    ADD CONSTRAINT samples_pkey PRIMARY KEY (at);
ALTER TABLE ONLY public.scenarios
    ADD CONSTRAINT scenarios_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.sign_in_codes
    ADD CONSTRAINT sign_in_codes_pkey PRIMARY KEY (code_hash);
ALTER TABLE ONLY public.sources
    ADD CONSTRAINT sources_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.staged_tag_sets
    ADD CONSTRAINT staged_tag_sets_pkey PRIMARY KEY (job, attempt);
ALTER TABLE ONLY public.stored_versions
    ADD CONSTRAINT stored_versions_pkey PRIMARY KEY (key);
ALTER TABLE ONLY public.subscribers
    ADD CONSTRAINT subscribers_kafka_principal_key UNIQUE (kafka_principal);
ALTER TABLE ONLY public.subscribers
    ADD CONSTRAINT subscribers_oidc_subject_key UNIQUE (oidc_subject);
ALTER TABLE ONLY public.subscribers
    ADD CONSTRAINT subscribers_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.subscriptions
    ADD CONSTRAINT subscriptions_pkey PRIMARY KEY (subscriber, id);
ALTER TABLE ONLY public.subscriptions
    ADD CONSTRAINT subscriptions_serial_key UNIQUE (serial);
ALTER TABLE ONLY public.tag_deliveries
    ADD CONSTRAINT tag_deliveries_pkey PRIMARY KEY (tag_set, fingerprint);
ALTER TABLE ONLY public.tag_set_versions
    ADD CONSTRAINT tag_set_versions_pkey PRIMARY KEY (tag_set, version);
ALTER TABLE ONLY public.tag_sets
    ADD CONSTRAINT tag_sets_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.tag_watches
    ADD CONSTRAINT tag_watches_pkey PRIMARY KEY (tag_set);
ALTER TABLE ONLY public.tag_watches
    ADD CONSTRAINT tag_watches_serial_key UNIQUE (serial);
CREATE UNIQUE INDEX alerts_code_target_idx ON public.alerts USING btree (code, target) WHERE (resolved_at IS NULL);
CREATE INDEX archive_files_table_name_source_serial_hour_idx ON public.archive_files USING btree (table_name, source_serial, hour);
CREATE INDEX audit_actor_number_idx ON public.audit USING btree (actor, number);
CREATE INDEX audit_at_idx ON public.audit USING brin (at);
CREATE INDEX audit_kind_key_number_idx ON public.audit USING btree (kind, key, number);
CREATE INDEX audit_subjects_idx ON public.audit USING gin (subjects) WHERE (subjects IS NOT NULL);
CREATE INDEX audit_subscriber_number_idx ON public.audit USING btree (subscriber, number);
CREATE INDEX delivery_topics_subscriber_idx ON public.delivery_topics USING btree (subscriber);
CREATE INDEX inquiries_serial_idx ON public.inquiries USING btree (serial) WHERE (state = ANY (ARRAY['queued'::text, 'running'::text]));
CREATE INDEX jobs_kind_target_serial_idx ON public.jobs USING btree (kind, target, serial) WHERE (state = ANY (ARRAY['queued'::text, 'running'::text]));
CREATE INDEX jobs_subscriber_serial_idx ON public.jobs USING btree (subscriber, serial);
CREATE INDEX outbox_kind_key_number_idx ON public.outbox USING btree (kind, key, number);
CREATE INDEX subscriptions_scenario_state_ends_at_ms_idx ON public.subscriptions USING btree (scenario, state, ends_at_ms);
CREATE INDEX subscriptions_topic_idx ON public.subscriptions USING btree (topic);
CREATE TRIGGER append_only BEFORE DELETE OR UPDATE OR TRUNCATE ON public.audit FOR EACH STATEMENT EXECUTE FUNCTION public.refuse_audit_change();
ALTER TABLE ONLY public.alert_notices
    ADD CONSTRAINT alert_notices_alert_fkey FOREIGN KEY (alert) REFERENCES public.alerts(number) ON DELETE CASCADE;
ALTER TABLE ONLY public.alert_notices
    ADD CONSTRAINT alert_notices_receiver_fkey FOREIGN KEY (receiver) REFERENCES public.alert_receivers(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.audiences
    ADD CONSTRAINT audiences_directory_fkey FOREIGN KEY (directory) REFERENCES public.stored_versions(key);
ALTER TABLE ONLY public.audiences
    ADD CONSTRAINT audiences_subscriber_fkey FOREIGN KEY (subscriber) REFERENCES public.subscribers(id);
ALTER TABLE ONLY public.cell_table
    ADD CONSTRAINT cell_table_file_fkey FOREIGN KEY (file) REFERENCES public.stored_versions(key);
ALTER TABLE ONLY public.cell_table
    ADD CONSTRAINT cell_table_previous_file_fkey FOREIGN KEY (previous_file) REFERENCES public.stored_versions(key);
ALTER TABLE ONLY public.delivery_topics
    ADD CONSTRAINT delivery_topics_subscriber_fkey FOREIGN KEY (subscriber) REFERENCES public.subscribers(id);
ALTER TABLE ONLY public.fences
    ADD CONSTRAINT fences_subscriber_fkey FOREIGN KEY (subscriber) REFERENCES public.subscribers(id);
ALTER TABLE ONLY public.live_tags
    ADD CONSTRAINT live_tags_source_fkey FOREIGN KEY (source) REFERENCES public.sources(id);
ALTER TABLE ONLY public.opt_out_list
    ADD CONSTRAINT opt_out_list_directory_fkey FOREIGN KEY (directory) REFERENCES public.stored_versions(key);
ALTER TABLE ONLY public.reconciliation_differences
    ADD CONSTRAINT reconciliation_differences_reconciliation_fkey FOREIGN KEY (reconciliation) REFERENCES public.inquiries(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.retiring_principals
    ADD CONSTRAINT retiring_principals_subscriber_fkey FOREIGN KEY (subscriber) REFERENCES public.subscribers(id);
ALTER TABLE ONLY public.scenarios
    ADD CONSTRAINT scenarios_source_fkey FOREIGN KEY (source) REFERENCES public.sources(id);
ALTER TABLE ONLY public.subscriptions
    ADD CONSTRAINT subscriptions_scenario_fkey FOREIGN KEY (scenario) REFERENCES public.scenarios(id);
ALTER TABLE ONLY public.subscriptions
    ADD CONSTRAINT subscriptions_subscriber_fkey FOREIGN KEY (subscriber) REFERENCES public.subscribers(id);
ALTER TABLE ONLY public.subscriptions
    ADD CONSTRAINT subscriptions_topic_fkey FOREIGN KEY (topic) REFERENCES public.delivery_topics(name);
ALTER TABLE ONLY public.tag_set_versions
    ADD CONSTRAINT tag_set_versions_tag_set_fkey FOREIGN KEY (tag_set) REFERENCES public.tag_sets(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.tag_sets
    ADD CONSTRAINT tag_sets_directory_fkey FOREIGN KEY (directory) REFERENCES public.stored_versions(key);
CREATE PUBLICATION weir_outbox WITH (publish = 'insert');
ALTER PUBLICATION weir_outbox ADD TABLE ONLY public.outbox;
