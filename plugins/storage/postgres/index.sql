CREATE TABLE {s}.index_format AS SELECT {format} AS format;

-- A name that could be too long for a B-tree is cut, and ends in its digest.
CREATE TABLE {s}.collections (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, name bytea NOT NULL UNIQUE, key bytea NOT NULL,
    size bigint NOT NULL DEFAULT 0, length bigint NOT NULL DEFAULT 0,
    model bytea NOT NULL DEFAULT '', marks bytea NOT NULL DEFAULT '{{}}'
);

CREATE TABLE {s}.entries (
    number bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, collection bigint NOT NULL, id bytea NOT NULL,
    part_of bytea NOT NULL, place bigint NOT NULL, time float8 NOT NULL,
    readers bytea[] NOT NULL, labels bytea[] NOT NULL, sources bytea[] NOT NULL,
    passage bytea NOT NULL,  -- a digest of the title and the text
    length integer NOT NULL, embedded boolean NOT NULL DEFAULT false, terms bigint[] NOT NULL, entry bytea NOT NULL,
    UNIQUE (collection, id)
);
CREATE INDEX ON {s}.entries (collection, part_of, place, id);
CREATE INDEX ON {s}.entries (collection) WHERE NOT embedded;

-- A term is a hash of its collection and its text. PostgreSQL's own parser finds no words in Chinese.
CREATE TABLE {s}.postings (
    term bigint, number bigint, count smallint NOT NULL, length smallint NOT NULL,
    PRIMARY KEY (term, number) INCLUDE (count, length)
);

CREATE TABLE {s}.links (
    collection bigint NOT NULL, name bytea NOT NULL, kind bytea NOT NULL,
    number bigint NOT NULL REFERENCES {s}.entries ON DELETE CASCADE
);
CREATE INDEX ON {s}.links (collection, name);
CREATE INDEX ON {s}.links (number);
