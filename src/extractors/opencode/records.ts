/** The parts of OpenCode's records that are read, and what is kept of them, whatever the form. */
import type { Counts } from '../../accounting/counts.js';
import type { Outcome } from '../../accounting/evidence.js';
import type { Place } from '../../accounting/gaps.js';
import {
  count,
  fields,
  isObjectAt,
  number,
  prefix,
  present,
  text,
  unread,
  word,
  type Read,
} from '../../input/fields.js';
import { isBilledRejection } from '../../providers/refusal.js';
import type { Moment, Part } from '../parts.js';

const tokens = {
  total: count,
  input: count,
  output: count,
  reasoning: count,
  cache: { read: count, write: count },
};
// 1.x has `name` and `data`, and 2.x has the others.
const error = {
  name: word,
  data: { statusCode: number, message: prefix(400) },
  type: word,
  status: number,
  message: prefix(400),
};
const part = {
  id: text,
  sessionID: word,
  messageID: text,
  type: word,
  tokens,
  cost: number,
  tool: word,
  name: word,
  state: { metadata: { sessionId: text, sessionID: text, metadata: { sessionID: text } } },
};
/** A session, a message and a part share so many keys that one shape reads them all. */
const stored = {
  ...part,
  time: { created: number, updated: number, completed: number },
  parentID: text,
  version: word,
  directory: word,
  location: { directory: word },
  agent: word,
  mode: word,
  role: word,
  modelID: word,
  providerID: word,
  model: { id: word, providerID: word },
  finish: word,
  status: word,
  error,
  native: { responseId: text },
  content: [part],
};

export const storedRecord = fields(stored);
export const exportedMessages = fields([{ ...stored, info: stored, parts: [part] }]);
export const line = fields({
  id: prefix(4),
  type: word,
  sessionID: word,
  projectID: present,
  timestamp: number,
  part,
  error,
  info: unread,
  messages: unread,
});

export type Line = Read<typeof line>;
export type Stored = Read<typeof stored>;

/** A database, an export and the storage tree are all `saved`, and are judged once they are merged. */
export interface OpenCodePart extends Part<'saved' | 'stream' | 'tableless'> {
  info?: Info;
  messages?: Message[];
  steps?: Step[];
  /** It was given a title at the start, so no model was asked for one. */
  wasTitled?: boolean;
  /** The last request that a stream shows. */
  lastStep?: Moment & Pick<Step, 'messageId'>;
}

/** The five counts as OpenCode states them. From 1.3.16 none includes another. */
export type Tokens = Counts & { total: number | null };

export interface Info {
  /** The release that created the session. A later one may have resumed it. */
  version?: string;
  agent?: string;
  created?: number;
  updated?: number;
  /** Only in 2.x. Those of 1.x include a fork's copies, and go down after an undo. */
  counters?: Tokens;
}

export interface Message extends Moment {
  id: string;
  isV2: boolean;
  /** Such as `user`, `assistant`, `compaction` or `idle`. */
  type?: string;
  completed?: number;
  model?: string;
  provider?: string;
  agent?: string;
  responseId?: string;
  finish?: string;
  /** Of a 2.x compaction. */
  status?: string;
  failure?: Failure;
  tokens?: Tokens;
  cost?: number;
  hasContent: boolean;
}

/** What OpenCode calls a part of a message: the start or the end of a request, or a tool call. */
export interface Step extends Place {
  id: string;
  messageId?: string;
  isV2?: boolean;
  type?: string;
  tokens?: Tokens;
  cost?: number;
  tool?: string;
  /** The session of the subagent that the tool started. */
  child?: string;
}

/** `refused` was not billed, `rejected` may have been, and `other` has no HTTP error status. */
type Failure = 'aborted' | 'refused' | 'rejected' | 'other';

export function readMessage(message: Stored, { file, line: at }: Place): Message {
  return {
    file,
    line: at,
    id: message.id ?? '',
    isV2: message.role === undefined,
    type: message.role ?? message.type,
    time: message.time.created,
    completed: message.time.completed,
    model: message.modelID ?? message.model.id,
    provider: message.providerID ?? message.model.providerID,
    agent: message.agent ?? message.mode,
    responseId: message.native.responseId,
    finish: message.finish,
    status: message.status,
    failure: readFailure(message.error),
    tokens: readTokens(message.tokens),
    cost: message.cost,
    hasContent: message.content.length > 0,
  };
}

export function readStep(stated: Read<typeof part>, { file, line: at }: Place): Step {
  const { type } = stated;
  const tool = type === 'tool' ? (stated.tool ?? stated.name ?? 'unnamed') : undefined;
  // Another tool can name a session that it only looked at.
  const named = tool === 'task' || tool === 'subagent' ? stated.state.metadata : undefined;
  return {
    file,
    line: at,
    id: stated.id ?? '',
    messageId: stated.messageID,
    type,
    tokens: readTokens(stated.tokens),
    cost: stated.cost,
    tool,
    child: named && (named.sessionId ?? named.sessionID ?? named.metadata.sessionID),
  };
}

export function readFailure(stated: Read<typeof error>): Failure | undefined {
  if (!isObjectAt(stated)) return undefined;
  if (stated.name === 'MessageAbortedError' || stated.type === 'aborted') return 'aborted';
  const status = stated.status ?? stated.data.statusCode;
  if (isBilledRejection(status, stated.message ?? stated.data.message)) return 'rejected';
  return (status ?? 0) >= 400 ? 'refused' : 'other';
}

export function outcomeOf({ failure, finish }: Pick<Message, 'failure' | 'finish'>): Outcome {
  if (failure) return failure === 'aborted' ? 'cancelled' : 'failed';
  return finish === 'stop' ? 'succeeded' : 'unknown';
}

export function readTokens(stated: Read<typeof tokens>): Tokens | undefined {
  if (!isObjectAt(stated)) return undefined;
  return {
    input_tokens: stated.input,
    cached_input_tokens: stated.cache.read,
    cache_write_input_tokens: stated.cache.write,
    output_tokens: stated.output,
    reasoning_tokens: stated.reasoning,
    total: stated.total,
  };
}
