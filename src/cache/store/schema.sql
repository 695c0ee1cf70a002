CREATE TABLE checkpoints (
  path             TEXT NOT NULL,    -- the transcript's canonical directory, and its name
  kind             TEXT NOT NULL,    -- the fold's name
  offset           INTEGER NOT NULL, -- just past the last newline folded
  version          INTEGER NOT NULL, -- the fold's version
  model            TEXT,             -- the model in effect at offset
  pruned           INTEGER,          -- how far the fold has pruned the state
  size             INTEGER NOT NULL, -- the stat taken before the read
  mtime_ns         INTEGER NOT NULL,
  ctime_ns         INTEGER NOT NULL,
  inode            INTEGER NOT NULL,
  btime_ns         INTEGER NOT NULL,
  full_scan_reason TEXT NOT NULL,    -- why and when the file was last read from zero
  full_scan_at     TEXT NOT NULL,
  revision         INTEGER NOT NULL, -- a hash of the stat and the derived values
  checksum         INTEGER NOT NULL, -- a hash of the other columns
  header           BLOB NOT NULL,    -- the outline, the verification state, the sealed chunks' checksum
  blocks           BLOB NOT NULL,    -- a checksum and a line position for each block before offset
  last_chunk       BLOB NOT NULL,    -- the call reports that are not in call_chunks
  fold             TEXT NOT NULL,    -- the state at offset, as JSON
  PRIMARY KEY (path, kind)
);

CREATE TABLE call_chunks (
  transcript_id INTEGER NOT NULL, -- a hash of the checkpoint's kind and path
  position      INTEGER NOT NULL,
  reports       BLOB NOT NULL,
  PRIMARY KEY (transcript_id, position)
);

CREATE TABLE checkpoint_epoch (
  epoch        INTEGER NOT NULL, -- random; a commit begun under another value is dropped
  commit_count INTEGER NOT NULL DEFAULT 0,
  needs_vacuum INTEGER NOT NULL DEFAULT 0 -- whether free space may hold deleted text
);

CREATE TABLE sessions (
  source           TEXT,
  id               TEXT,
  path             TEXT,
  parent_id        TEXT,
  title            TEXT,
  cwd              TEXT,
  model            TEXT,
  message_count    INTEGER,
  last_activity_at TEXT,
  input            INTEGER, -- includes cached and cache_write
  output           INTEGER,
  cached           INTEGER,
  cache_write      INTEGER,
  transcript_id    INTEGER PRIMARY KEY
);

CREATE TABLE usage (
  source        TEXT,
  session_id    TEXT,
  at            TEXT,    -- RFC 3339, UTC
  model         TEXT,
  input         INTEGER, -- includes cached and cache_write
  output        INTEGER,
  cached        INTEGER,
  cache_write   INTEGER,
  cost_usd      REAL,    -- NULL if the model has no price
  transcript_id INTEGER NOT NULL DEFAULT 0,
  position      INTEGER NOT NULL DEFAULT 0,
  PRIMARY KEY (transcript_id, position)
) WITHOUT ROWID;

CREATE TABLE output_revisions (
  transcript_id INTEGER PRIMARY KEY,
  source        TEXT NOT NULL,
  owner_id      INTEGER NOT NULL, -- the transcript_id of its session's rows
  revision      INTEGER NOT NULL, -- a hash of all that those rows were derived from
  directory     BLOB              -- the session's directory, if it has no transcript and so no checkpoint
);

CREATE INDEX empty_sessions ON output_revisions (directory) WHERE directory IS NOT NULL;

CREATE TABLE memos (
  name_hash INTEGER PRIMARY KEY, -- a hash of a source's name
  checksum  INTEGER NOT NULL,
  value     BLOB NOT NULL        -- each session's last activity and parent, by a hash of its metadata's stat
);
