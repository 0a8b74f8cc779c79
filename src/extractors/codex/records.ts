/** The records that Codex writes, in all its forms and versions. */
import type { Counts } from '../../accounting/counts.js';
import {
  count,
  either,
  fields,
  isObjectAt,
  kind,
  length,
  number,
  prefix,
  present,
  reread,
  short,
  text,
  time,
  unread,
  word,
  type Read,
} from '../../input/fields.js';
import { release, versionRank } from '../versions.js';

/** The first release with each change in what a rollout shows. */
export const SINCE = {
  countOpensResponse: release('0.35'),
  cutResponsesShow: release('0.45'),
  outputBeforeCount: release('0.59'),
  turnEvents: release('0.100'),
  prewarm: release('0.101'),
  countEndsAttempt: release('0.131'),
  cacheWrites: release('0.145'),
  titlesInTerminal: release('0.148'),
  usageRecords: release('0.153'),
  reviewerCopies: release('0.177'),
};

/** Input includes the cache, and output includes reasoning. */
export const usage = {
  input_tokens: count,
  cached_input_tokens: count,
  cache_write_input_tokens: count,
  output_tokens: count,
  reasoning_output_tokens: count,
  /** Never a request's total: Codex also puts its estimate of the context's size here. */
  total_tokens: number,
};

export function countsOf(stated: Read<typeof usage>): Counts | undefined {
  if (!isObjectAt(stated)) return undefined;
  return {
    input_tokens: stated.input_tokens,
    cached_input_tokens: stated.cached_input_tokens,
    cache_write_input_tokens: stated.cache_write_input_tokens,
    output_tokens: stated.output_tokens,
    reasoning_tokens: stated.reasoning_output_tokens,
  };
}

/** Codex's settings call the priority tier `fast`. */
export function tierOf(setting: string | undefined): string | undefined {
  return setting === 'fast' ? 'priority' : setting === 'default' ? undefined : setting;
}

/** The `info` of a `token_count` event: the thread's running total, and the last step in it. */
export const countInfo = { total_token_usage: usage, last_token_usage: usage };

/** The keys with which an event or an item names other threads. */
export const activity = {
  type: word,
  id: text,
  event_id: text,
  agent_thread_id: text,
  new_thread_id: text,
  receiver_thread_ids: [text],
};

const settings = { model: word, service_tier: word };
/** Long enough for all that Codex writes as the result of an interrupted tool. */
const notice = short(140);

/** One shape serves every type of rollout line. Keys that only rare lines have are read apart. */
const payload = {
  ...activity,
  turn_id: text,
  // response_item
  role: word,
  name: word,
  namespace: word,
  call_id: text,
  action: { type: word },
  content: unread,
  output: either({ notice, start: prefix(140), wrapped: { content: notice } }),
  // token_usage_record
  response_id: text,
  model: word,
  usage,
  // turn_context
  approvals_reviewer: word,
  approval_policy: word,
  // event_msg
  info: countInfo,
  rate_limits: kind,
  item: activity,
  thread_settings: settings,
  turn_attribution: { turn_trigger: word },
  error: either({ isSet: present, about: { codex_error_info: word, message: prefix(200) } }),
};

export const line = fields({
  type: word,
  // A rollout
  timestamp: either({ time, text }),
  ordinal: number,
  payload,
  metadata: { sampled_through_sequence: number },
  // The output of `codex exec --json`
  thread_id: text,
  usage,
  item: {
    ...activity,
    id: word,
    text: prefix(64),
    command: either({ start: prefix(64), length }),
    message: prefix(400),
  },
  message: prefix(400),
  error: { message: prefix(400) },
  // The output of `codex app-server`
  method: word,
  params: unread,
  emittedAtMs: number,
  result: { userAgent: text, codexHome: kind, thread: { cliVersion: kind } },
  // Forms from before 0.45, whose records have no `type`
  id: text,
  msg: { type: word },
  instructions: kind,
  workdir: kind,
  sandbox: kind,
  model: word,
});

export type Line = Read<typeof line>;
export type Payload = Line['payload'];

const ROLLOUT_TYPES = new Set<unknown>([
  'event_msg',
  'response_item',
  'token_usage_record',
  'turn_context',
  'session_meta',
  'compacted',
  'world_state',
]);
const STREAM_TYPES = new Set<unknown>([
  'thread.started',
  'turn.started',
  'turn.completed',
  'turn.failed',
  'item.started',
  'item.updated',
  'item.completed',
]);

const APP_SERVER_METHOD = /^(?:thread|turn|item|codex\/event)\//;

export function isRolloutType(type: string | undefined): boolean {
  return ROLLOUT_TYPES.has(type);
}

export function isCodexRecord(record: Line): boolean {
  const { type } = record;
  if (type !== undefined)
    return ROLLOUT_TYPES.has(type) ? isObjectAt(record.payload) : STREAM_TYPES.has(type);
  const isOldEvent = record.msg.type !== undefined && record.id !== undefined;
  return (
    isOldEvent ||
    isAppServerMessage(record) ||
    isOldRolloutHeader(record) ||
    isOldStreamHeader(record)
  );
}

export function isAppServerMessage({ method, params, result }: Line): boolean {
  if (method !== undefined) return APP_SERVER_METHOD.test(method) && params.kind === 'object';
  return result.codexHome !== 'absent' || result.thread.cliVersion !== 'absent';
}

export function isOldRolloutHeader(record: Line): boolean {
  if (record.type !== undefined || record.instructions === 'absent') return false;
  return record.id !== undefined && record.timestamp.text !== undefined;
}

export function isOldStreamHeader(record: Line): boolean {
  if (record.type !== undefined || record.model === undefined) return false;
  return record.workdir !== 'absent' && record.sandbox !== 'absent';
}

/** What the first line of a rollout, `session_meta`, says of its thread. */
export interface Header {
  id: string;
  /** Copies of a rollout share this. Each rewind of a thread has its own. */
  key: string;
  /** The file has lost its first line, and `id` is made up. */
  isMissing?: boolean;
  /** Of the Codex that created the file. A later one may have resumed it. */
  version?: number;
  provider?: string;
  /** For a root, its front end, such as `exec`. */
  source?: string;
  /** A `helper` is a thread that Codex starts by itself, such as the automatic reviewer's. */
  role: 'root' | 'spawned' | 'review' | 'helper';
  /** For any thread but a root, the name of its kind. */
  subagent?: string;
  parentId?: string;
  forkedFrom?: string;
  /** Set if the file continues history that lies in another file: the ordinal at which it does. */
  branchesAt?: number;
  /** The user went back to an earlier turn, so the thread has an older file too. */
  isRewind?: boolean;
  project?: string;
  startedAt?: number;
}

const sessionMeta = fields({
  id: text,
  timestamp: time,
  cwd: word,
  cli_version: word,
  model_provider: word,
  parent_thread_id: text,
  forked_from_id: text,
  history_base: { thread_id: text, end_ordinal_exclusive: number },
  source: either({
    name: word,
    child: {
      subagent: either({
        isSet: present,
        name: word,
        about: { other: word, thread_spawn: { parent_thread_id: text, agent_role: word } },
      }),
    },
  }),
});

export function readHeader(record: Line, file: string, fallbackId: () => string): Header {
  const meta = reread(record.payload, sessionMeta);
  const id = meta.id ?? fallbackId();
  const version = versionRank(meta.cli_version);
  const { isSet: isChild, name, about } = meta.source.child.subagent;
  const spawn = isObjectAt(about.thread_spawn) ? about.thread_spawn : undefined;
  const base = isObjectAt(meta.history_base) ? meta.history_base : undefined;
  const forkedFrom = meta.forked_from_id;
  // After a rewind to the first turn, the new rollout has the same id and no `history_base`. Only
  // its header's time and its file's name differ. The time goes into the key only from 0.153, where
  // response ids would still keep the calls from counting twice if the file were merely a copy.
  const created = (version ?? 0) >= SINCE.usageRecords ? meta.timestamp : undefined;
  return {
    id,
    key: base ? `${id} ${base.end_ordinal_exclusive} ${record.timestamp.text}` : `${id} ${created}`,
    version,
    provider: meta.model_provider,
    source: meta.source.name,
    role: !isChild ? 'root' : spawn ? 'spawned' : name === 'review' ? 'review' : 'helper',
    subagent: isChild ? (spawn?.agent_role ?? name ?? about.other ?? 'default') : undefined,
    // Version 0.135 names a reviewer's parent only as the source of its fork.
    parentId:
      meta.parent_thread_id ?? spawn?.parent_thread_id ?? (isChild ? forkedFrom : undefined),
    forkedFrom,
    branchesAt: base && (base.end_ordinal_exclusive ?? 0),
    isRewind: base ? base.thread_id === id || forkedFrom === undefined : file.includes(`-${id}_0`),
    project: meta.cwd,
    startedAt: meta.timestamp ?? record.timestamp.time,
  };
}

/** A fork or a rewind starts from the running total of the thread that it continues. */
export function inheritsTotal({ branchesAt, forkedFrom }: Header): boolean {
  return branchesAt !== undefined || forkedFrom !== undefined;
}

/** A place that names another thread. */
export interface Mention {
  threadId: string;
  line: number;
  /** A turn of that thread that is said to have completed. */
  completedTurn?: string;
}

export function addMentions(item: Read<typeof activity>, at: number, mentions: Mention[]): void {
  const threadId = item.agent_thread_id ?? item.new_thread_id;
  if (threadId !== undefined) {
    const completedTurn = /^subagent-completed-(.+)/.exec(item.id ?? item.event_id ?? '')?.[1];
    mentions.push({ threadId, line: at, completedTurn });
  }
  for (const receiver of item.receiver_thread_ids) {
    if (receiver !== undefined) mentions.push({ threadId: receiver, line: at });
  }
}
