/** Reads the database of LangGraph's `SqliteSaver`. The line of a gap or call is a row id here. */
import { getOrCreate } from '../../collections.js';
import type { Database } from '../../input/sqlite.js';
import { asNumber, asObject, asString, asTime, parseJson, type JsonObject } from '../../json.js';
import { value as anyValue } from './records.js';
import { ConversationReader, type Conversation } from './scan-graph.js';

type Unpack = (bytes: Uint8Array) => unknown;

const KEYS = 'rowid AS line, thread_id, checkpoint_ns, checkpoint_id, type';
const CHECKPOINTS = `SELECT ${KEYS}, checkpoint AS value, metadata FROM checkpoints ORDER BY rowid`;
const WRITES = `SELECT ${KEYS}, channel, value FROM writes ORDER BY rowid`;
/** Types of value that cannot hold a message. */
const PLAIN_TYPES: readonly unknown[] = ['null', 'bytes', 'bytearray'];

export function isCheckpointStore(database: Database): boolean {
  return ['checkpoints', 'writes'].every((table) => database.has(table, 'checkpoint_ns'));
}

/** Newer releases keep messages only in `writes`, and older ones repeat them in each checkpoint. */
export async function readCheckpoints(database: Database, file: string): Promise<Conversation[]> {
  const unpack = await loadUnpack();
  const threads = new Map<string, ConversationReader>();
  const times = new Map<unknown, number | undefined>();

  const readRow = (row: JsonObject, value: unknown, state: unknown): ConversationReader => {
    const [thread, line] = [String(row.thread_id), Number(row.line)];
    const begin = (): ConversationReader =>
      new ConversationReader({ file, line }, `thread ${thread}`);
    const reader = getOrCreate(threads, thread, begin);
    const [namespace, time] = [asString(row.checkpoint_ns) ?? '', times.get(row.checkpoint_id)];
    reader.label('thread', thread);
    reader.readState([anyValue.from(state)], { line, namespace, time });
    if (value === undefined) reader.conversation.unreadableLine ??= line;
    return reader;
  };

  for (const row of database.rows(CHECKPOINTS)) {
    const checkpoint = decode(row, unpack);
    const { ts, channel_values: state } = asObject(checkpoint);
    times.set(row.checkpoint_id, asTime(ts));
    const reader = readRow(row, checkpoint, state);
    if (!row.checkpoint_ns) describeThread(reader, row, asObject(checkpoint));
  }
  for (const row of database.rows(WRITES)) {
    const value = decode(row, unpack);
    readRow(row, value, { [String(row.channel)]: value });
  }
  return [...threads.values()].map((reader) => reader.conversation);
}

/** The terminal agent notes its folder, its name and a running estimate of the cost. */
function describeThread(reader: ConversationReader, row: JsonObject, checkpoint: JsonObject): void {
  const { conversation } = reader;
  const metadata = asObject(readJson(row.metadata));
  reader.label('project', asString(metadata.cwd));
  reader.label('agent', asString(metadata.agent_name));
  conversation.startedAt ??= asTime(checkpoint.ts);
  conversation.estimatedUsd =
    asNumber(asObject(checkpoint.channel_values)._session_cost_usd) ?? conversation.estimatedUsd;
}

/** Python writes MessagePack and JavaScript writes JSON. Undefined if it cannot be read. */
function decode({ type, value }: JsonObject, unpack: Unpack): unknown {
  if (PLAIN_TYPES.includes(type)) return null;
  if (type === 'json') return readJson(value);
  if (type !== 'msgpack' || !(value instanceof Uint8Array)) return undefined;
  try {
    return unpack(value);
  } catch {
    return undefined;
  }
}

function readJson(value: unknown): unknown {
  return parseJson(value instanceof Uint8Array ? new TextDecoder().decode(value) : String(value));
}

/** Each of LangGraph's extension types holds MessagePack again, with a message's fields inside. */
async function loadUnpack(): Promise<Unpack> {
  const { decode: decodePack } = await import('@msgpack/msgpack');
  const unpack: Unpack = (bytes) => decodePack(bytes, { extensionCodec, mapKeyConverter: String });
  const extensionCodec = { tryToEncode: () => null, decode: unpack };
  return unpack;
}
