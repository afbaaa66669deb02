import assert from 'node:assert';

const KiB = 1024;
const MiB = 1024 * KiB;

/** Advertised in `hello`; drivers size their requests by it. */
export const DOCUMENT_BYTES_MAX = 16 * MiB;
/** Room for the fields that a reply or an event wraps around a full-size document. */
export const ENVELOPE_BYTES_MAX = 16 * KiB;
/** Drivers may refuse a longer reply. */
export const REPLY_BYTES_MAX = DOCUMENT_BYTES_MAX + ENVELOPE_BYTES_MAX;
/** What a write's reply keeps for each statement, which may fail and need its index and code. */
export const BARE_ERROR_BYTES = 48;
/** Advertised in `hello`. A longer message closes its connection. */
export const MESSAGE_BYTES_MAX = 48_000_000;
/** Advertised in `hello`: statements in one write command. */
export const WRITE_BATCH_STATEMENTS_MAX = 100_000;
/** A parsed document takes many times its bytes. No command needs more than its statements and a namespace for each. */
export const COMMAND_ITEMS_MAX = 3 * WRITE_BATCH_STATEMENTS_MAX;
/** MongoDB's own bound on stored documents. It also bounds every recursion over one. */
export const DOCUMENT_DEPTH_MAX = 180;
/** MongoDB's own bounds on names. */
export const DATABASE_NAME_BYTES_MAX = 63;
export const NAMESPACE_BYTES_MAX = 255;
/** A range's boundary travels in one journal record and stays in every node's memory. */
export const BOUND_BYTES_MAX = 4 * KiB;
/** A command wraps documents and expressions in a few levels of its own. */
export const COMMAND_DEPTH_MAX = 200;
/** What a pipeline may build between stages, so that an expression cannot fill the heap. */
export const INTERMEDIATE_BYTES_MAX = 64 * MiB;
/** Turns of an expression's loops on one document, and its time. Nothing can interrupt it, so these bound the stall. */
export const EXPRESSION_STEPS_MAX = 10_000_000;
export const EXPRESSION_MS_MAX = 150;
/** Of all the expressions in one stage, or in the pipeline of an update or a stream, on one document. */
export const EXPRESSIONS_TOGETHER_MS_MAX = 500;
/** Paths, elements and operands that an update may visit in one document, past one for each two bytes of them both. */
export const UPDATE_STEPS_MAX = 1_000_000;
/** That a `$lookup` can see, its own among them. Each `$lookup` holds a copy of them all. */
export const LOOKUP_VARIABLES_MAX = 256;
/** Of a date's text and of its format, which are read in one step. */
export const DATE_TEXT_LENGTH_MAX = 16 * 1024;
/** Of one filter, update, projection or pipeline. Nothing can interrupt its compilation, so these bound the stall. */
export const QUERY_PARTS_MAX = 100_000;
export const QUERY_VALUES_MAX = 1_000_000;
/** A regular expression takes as long to compile as this many other parts. */
export const PARTS_PER_REGEX = 10;
/** What a filter may spend on one document, past reading it once. That of a partial index is limited by its steps. */
export const TEST_MS_MAX = 100;
export const TEST_STEPS_MAX = 10_000_000;
/** As in MongoDB. */
export const PIPELINE_STAGES_MAX = 1000;
export const PIPELINE_DEPTH_MAX = 20;
export const VIEW_DEPTH_MAX = 20;
/** As in MongoDB: what a sort or a grouping holds before it moves on to a temporary file. */
export const SORT_MEMORY_BYTES_MAX = 100 * MiB;
/** What cannot go to that file: one group, one partition of a window, a sample, or the table of a join. */
export const BLOCKING_STAGE_BYTES_MAX = 256 * MiB;

/** Documents, descriptions and images of one transaction. Every node holds them in memory to apply it. */
export const TRANSACTION_BYTES_MAX = 256 * MiB;
/** An open transaction is aborted after this long, which frees its locks. */
export const TRANSACTION_LIFETIME_MS = 60_000;
/** How long superseded versions stay readable. */
export const SNAPSHOT_WINDOW_MS = 120_000;
/** Advertised in `hello`: how long a session's last write stays retryable. */
export const SESSION_LIFETIME_MS = 30 * 60_000;
/** A cursor that nobody reads for this long is closed. */
export const CURSOR_IDLE_MS_MAX = 10 * 60_000;
/** The default of the setting `slow-op`, which is MongoDB's. */
export const SLOW_OPERATION_MS = 100;

/** A node with less than this is sized as if it had this much, and a crowd can exhaust it. */
export const NODE_MEMORY_BYTES_MIN = 768 * MiB;

/** On one node, streams included. */
export const CURSORS_MAX = 100_000;
/** On one node. Each holds its changes and its locks in memory. */
export const OPEN_TRANSACTIONS_MAX = 10_000;

/** On one node with ample memory, unless `--max-connections` says otherwise. Each waiting stream takes one. */
export const CONNECTIONS_MAX = 50_000;
/** A message from a stranger: a connection that has to log in, and has not. MongoDB's own bound. */
export const STRANGER_MESSAGE_BYTES_MAX = 16 * KiB;
/** For a stranger's TLS handshake and first message, and then for each further one. */
export const GREETING_MS_MAX = 10_000;
export const STRANGER_IDLE_MS_MAX = 5 * 60_000;
/** For one message to arrive, or one reply to be taken. */
export const TRANSIT_MS_MAX = 5 * 60_000;
/** From one address, for one name and for all. A pool with a wrong password stays within the second. */
export const FAILED_LOGINS_BY_USER = { burst: 20, perSecond: 1 };
export const FAILED_LOGINS_BY_ADDRESS = { burst: 200, perSecond: 10 };
/** Users and roles together. Every node holds them in memory, and each must fit a record of 64 KiB in etcd. */
export const ACCOUNTS_MAX = 10_000;
export const ACCOUNT_BYTES_MAX = 48 * KiB;
export const ACCOUNT_NAME_BYTES_MAX = 256;
export const PASSWORD_BYTES_MAX = 1 * KiB;

/** SQLite holds the thread while it reads, so a page of a scan ends after about this much of long rows. */
export const SCAN_BYTES_MAX = 1 * MiB;
/** A write to many documents commits at these bounds, so that it never holds the event loop for long. */
export const CHUNK_CHANGES_MAX = 1000;
export const CHUNK_BYTES_MAX = 1 * MiB;
/** One commit of an index build adds about this many entries, or bytes of them, which every replica applies at once. */
export const BACKFILL_ENTRIES_MAX = 8192;
export const BACKFILL_BYTES_MAX = 1 * MiB;
/** Slow statements end a chunk too, well before the guards forget the snapshot that it read. */
export const CHUNK_MS_MAX = 1000;

/** Of a command's comment, as its commits' origin keeps it. */
export const ORIGIN_COMMENT_BYTES_MAX = 1 * KiB;

/** The documents that an undo names among those that it leaves alone. It counts them all. */
export const UNDO_NAMED_DOCUMENTS_MAX = 10_000;

/** Events kept in memory for all streams together. A stream that is further behind reads history. */
export const TAIL_BYTES_MAX = 32 * MiB;
/** Applied work is made durable at least this often, which lets the journal be trimmed. */
export const UNSAVED_BYTES_MAX = 8 * MiB;
/** How fast a running node reads through its store, and through its history, to find damage. */
export const SCRUB_BYTES_A_SECOND = 2 * MiB;
/** History is deleted a file at a time, so this is the most that outlives its retention. */
export const SEGMENT_BYTES_MAX = 32 * MiB;

/** Of one stream. Events fall into 65,536 buckets, so up to here partitions differ in size by under 2%. */
export const PARTITIONS_MAX = 1024;
/** Every tick looks at them all, and their list fits one reply. */
export const CONSUMERS_MAX = 10_000;
export const CONSUMER_NAME_BYTES_MAX = 255;

export const INDEXES_PER_COLLECTION_MAX = 64;
/** MongoDB's own bound on a compound index or a sort. */
export const KEY_FIELDS_MAX = 32;
/** The keys of one document in one index. Every element of an array repeats the other fields of a compound key. */
export const INDEX_KEY_BYTES_MAX = 64 * MiB;
/** How many of them there may be. Apply compares a document's old keys with its new ones in one step. */
export const INDEX_KEYS_MAX = 250_000;
/** Each key of a unique index is also looked up, and all in one step. */
export const UNIQUE_KEYS_MAX = 10_000;
/** Of a string whose collation key is needed, in UTF-16 units. Nothing can interrupt the making of that. */
export const COLLATED_LENGTH_MAX = 500_000;
/** The binary mask of a bit test, which is spelled out as a list of positions. */
export const BIT_MASK_BYTES_MAX = 64 * KiB;
/** A plan stops multiplying `$in` lists at this many spans, and leaves the other fields to the filter. */
export const PLAN_SPANS_MAX = 10_000;
/** A plan that must rework the spans of a longer list than this joins neighbours, and reads what lies between them. */
export const REWORKED_SPANS_MAX = 100_000;
/** MongoDB's own bound on the nulls that setting an element past an array's end may add. */
export const ARRAY_PADDING_MAX = 1_500_000;
/** An update whose changed paths are longer than this in all is described by whole top-level fields. */
export const DESCRIPTION_PATH_BYTES_MAX = 1 * MiB;

/** Different words of one document in a text index. A long novel has a third as many. */
export const TEXT_WORDS_MAX = 100_000;
/** Each word of a search is a span of its plan, and each phrase a pass over every document that it reads. */
export const TEXT_SEARCH_BYTES_MAX = 64 * KiB;
export const TEXT_SEARCH_PHRASES_MAX = 128;
/** One GeoJSON value. It is some 120,000 vertices, twice a detailed map of a large country. A query tests it in one step. */
export const GEOMETRY_BYTES_MAX = 4 * MiB;
/** Of one document in a geospatial index: one for each point and a few for each shape, times those of other fields. */
export const GEO_KEYS_MAX = 100_000;
/** Every edge of a `$polygon` is compared with each position within its bounds. */
export const FLAT_CORNERS_MAX = 100_000;
/** How many pairs of a polygon's edges may lie close enough to need comparing. A real border has a few for each edge. */
export const EDGE_PAIRS = { perEdge: 100, spare: 500_000 };

/** MongoDB's own bounds on the length of a regular expression and on the nesting of its groups. */
export const REGEX_BYTES_MAX = 32 * KiB;
export const REGEX_DEPTH_MAX = 250;
/** A match that may take more steps than this, which is a few milliseconds, runs under a deadline. */
export const REGEX_STEPS_MAX = 1_000_000;
/** The time that a text allows a match, and how far one query may run over that in all. Other clients wait meanwhile. */
export const LINEAR_REGEX_TIME = { charactersPerMs: 1000, overtimeMsMax: 150 };
/** V8's engine is far quicker, unless it is backtracking without end. */
export const BACKTRACKING_REGEX_TIME = { charactersPerMs: 10_000, overtimeMsMax: 150 };
/** Of one match, however long its text. */
export const REGEX_MATCH_MS_MAX = 150;

assert(SNAPSHOT_WINDOW_MS > TRANSACTION_LIFETIME_MS, 'a transaction reads one snapshot all its life');
assert(TAIL_BYTES_MAX > UNSAVED_BYTES_MAX, 'events leave the tail only once they are in history');
assert(MESSAGE_BYTES_MAX > 2 * (DOCUMENT_BYTES_MAX + ENVELOPE_BYTES_MAX), 'an update holds two documents');
