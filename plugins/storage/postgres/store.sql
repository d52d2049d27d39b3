CREATE TABLE {s}.counter (format integer NOT NULL, revision bigint NOT NULL) WITH (fillfactor = 10);
INSERT INTO {s}.counter VALUES ({format}, 0);

-- A record is a row at position 0. A log entry's version is its position.
-- A B-tree takes no long value, so a key is `head || tail`, and `digest` stands for the tail, if it has one.
CREATE TABLE {s}.rows (
    collection text COLLATE "C" NOT NULL, head bytea NOT NULL, digest bytea NOT NULL, tail bytea NOT NULL,
    position bigint NOT NULL, version bigint NOT NULL, scope bytea, sources bytea, due float8, expires float8,
    data bytea NOT NULL,
    PRIMARY KEY (collection, head, digest, position)
) WITH (autovacuum_vacuum_scale_factor = 0.02);
CREATE INDEX ON {s}.rows (collection, due) WHERE due IS NOT NULL;
CREATE INDEX ON {s}.rows (expires) WHERE expires IS NOT NULL;

-- Each writer's last group and its result, so that a group whose answer was lost can be sent again.
CREATE TABLE {s}.writers (id text PRIMARY KEY, number bigint NOT NULL, revisions bigint[] NOT NULL, at timestamptz)
    WITH (fillfactor = 50);

-- A whole group is one statement, so a process that is paused holds no lock. The counter's lock orders the groups.
-- A batch is [conditions, writes], each a list of lists that start with collection, head and digest.
CREATE FUNCTION {s}.commit_group(writer text, serial bigint, batches jsonb) RETURNS bigint[] LANGUAGE plpgsql AS $$
DECLARE
    last bigint;
    given bigint[];
    batch jsonb;
    w jsonb;
    holds boolean;
    place bigint;
BEGIN
    SELECT revision INTO last FROM {s}.counter FOR UPDATE;
    SELECT revisions INTO given FROM {s}.writers WHERE id = writer AND number >= serial;
    IF FOUND THEN
        RETURN given;
    END IF;
    given := ARRAY[]::bigint[];
    FOR batch IN SELECT jsonb_array_elements(batches) LOOP
        holds := true;
        FOR w IN SELECT jsonb_array_elements(batch->0) LOOP
            holds := holds AND (w->>3)::bigint = coalesce((
                SELECT version FROM {s}.rows
                WHERE (collection, head, digest, position) = (w->>0, decode(w->>1, 'base64'), decode(w->>2, 'base64'), 0)
            ), 0);
        END LOOP;
        given := array_append(given, CASE WHEN holds THEN last + 1 END);
        CONTINUE WHEN NOT holds;
        FOR w IN SELECT jsonb_array_elements(batch->1) LOOP
            place := (w->>3)::bigint;
            IF jsonb_array_length(w) = 4 THEN
                DELETE FROM {s}.rows WHERE (collection, head, digest, position)
                    = (w->>0, decode(w->>1, 'base64'), decode(w->>2, 'base64'), place);
                CONTINUE;
            END IF;
            place := CASE WHEN place < 0 THEN last - place ELSE place END;  -- -1 is a log's first new entry
            INSERT INTO {s}.rows VALUES (
                w->>0, decode(w->>1, 'base64'), decode(w->>2, 'base64'), decode(w->>4, 'base64'),
                place, CASE WHEN place = 0 THEN last + 1 ELSE place END, decode(w->>5, 'base64'),
                decode(w->>6, 'base64'), (w->>7)::float8, (w->>8)::float8, decode(w->>9, 'base64')
            ) ON CONFLICT (collection, head, digest, position) DO UPDATE SET
                version = excluded.version, scope = excluded.scope, sources = excluded.sources,
                due = excluded.due, expires = excluded.expires, data = excluded.data;
        END LOOP;
        last := last + greatest(1, jsonb_array_length(batch->1));
    END LOOP;
    UPDATE {s}.counter SET revision = last;
    INSERT INTO {s}.writers VALUES (writer, serial, given, now())
        ON CONFLICT (id) DO UPDATE SET number = serial, revisions = given, at = now();
    RETURN given;
END $$;
