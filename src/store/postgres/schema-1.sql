CREATE TABLE ase_projects (
    id            text PRIMARY KEY,
    lifecycle     text NOT NULL,
    id_scheme     text NOT NULL,
    sequence_mark bigint NOT NULL DEFAULT 0
);

CREATE SEQUENCE ase_versions;

-- `content` is the text of the task's file; `header` and `title` repeat what a listing needs of it. All three are
-- UTF-8 in bytea, because text can hold no NUL and depends on the encoding of the database.
CREATE TABLE ase_tasks (
    project text NOT NULL,
    id      text NOT NULL,
    version bigint NOT NULL DEFAULT nextval('ase_versions'),
    saved   timestamptz NOT NULL DEFAULT now(),
    header  bytea NOT NULL,
    title   bytea NOT NULL,
    content bytea NOT NULL,
    PRIMARY KEY (project, id)
);

CREATE TABLE ase_files (
    project text NOT NULL,
    name    text NOT NULL,
    content bytea NOT NULL,
    PRIMARY KEY (project, name)
);

CREATE TABLE ase_leases (
    project text NOT NULL,
    tag     text NOT NULL,
    task    text NOT NULL,
    run     text NOT NULL,
    claim   text NOT NULL,
    expires timestamptz NOT NULL,
    PRIMARY KEY (project, tag, task)
);

-- The transaction that last added, changed or deleted each task. A watch asks which of them its last snapshot did not
-- see, so it misses nothing, however late a notification comes.
CREATE TABLE ase_changes (
    project text NOT NULL,
    id      text NOT NULL,
    writer  xid8 NOT NULL,
    -- With the project first, a planner without statistics would read all of a project's rows through this index.
    PRIMARY KEY (id, project)
);
CREATE INDEX ase_changes_by_writer ON ase_changes (project, writer);

CREATE FUNCTION ase_channel(project text) RETURNS text LANGUAGE sql IMMUTABLE AS $$
    SELECT 'ase_' || to_hex(hashtextextended(project, 0))
$$;

-- Saves share this advisory lock, and what changes a project as a whole takes it alone.
CREATE FUNCTION ase_lock_key(project text) RETURNS bigint LANGUAGE sql IMMUTABLE AS $$
    SELECT hashtextextended('ase project ' || project, 0)
$$;

CREATE FUNCTION ase_note_change() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    changed_project text := coalesce(NEW.project, OLD.project);
BEGIN
    INSERT INTO ase_changes VALUES (changed_project, coalesce(NEW.id, OLD.id), pg_current_xact_id())
    ON CONFLICT (project, id) DO UPDATE SET writer = excluded.writer;
    PERFORM pg_notify(ase_channel(changed_project), '');
    RETURN NULL;
END
$$;
CREATE TRIGGER ase_note_change AFTER INSERT OR UPDATE OR DELETE ON ase_tasks
FOR EACH ROW EXECUTE FUNCTION ase_note_change();

-- Writes a task if it, the project's model and the lease are still what the save was decided on. It is one statement,
-- so a client that freezes holds no lock. Returns 'saved', 'stale' or 'lease lost'.
CREATE FUNCTION ase_save(
    the_project text, the_lifecycle text, the_id_scheme text, the_id text, old_version bigint,
    new_header bytea, new_title bytea, new_content bytea, lease_tag text, lease_run text
) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock_shared(ase_lock_key(the_project));
    IF lease_run IS NOT NULL THEN
        -- The row stays locked until the commit, so no one adopts the lease in between.
        PERFORM FROM ase_leases
        WHERE (project, tag, task, run) = (the_project, lease_tag, the_id, lease_run) AND expires > clock_timestamp()
        FOR SHARE;
        IF NOT FOUND THEN RETURN 'lease lost'; END IF;
    END IF;
    PERFORM FROM ase_projects WHERE id = the_project AND lifecycle = the_lifecycle;
    IF NOT FOUND THEN
        INSERT INTO ase_projects VALUES (the_project, the_lifecycle, the_id_scheme) ON CONFLICT DO NOTHING;
        IF NOT FOUND THEN RETURN 'stale'; END IF;
    END IF;
    IF old_version IS NULL THEN
        INSERT INTO ase_tasks (project, id, header, title, content)
        VALUES (the_project, the_id, new_header, new_title, new_content) ON CONFLICT DO NOTHING;
    ELSE
        UPDATE ase_tasks SET version = DEFAULT, saved = DEFAULT, header = new_header, title = new_title, content = new_content
        WHERE (project, id, version) = (the_project, the_id, old_version);
    END IF;
    RETURN CASE WHEN FOUND THEN 'saved' ELSE 'stale' END;
END
$$;
