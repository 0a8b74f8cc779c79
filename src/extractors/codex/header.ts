import { asNumber, asObject, asString, asTime, type JsonObject } from '../../json.js';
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

/** What `session_meta` says of a thread. */
export interface Header {
  id: string;
  /** Of the Codex that created the file. A later one may have resumed it. */
  version?: number;
  provider?: string;
  /** For a root, its front end, such as `exec`. */
  source?: string;
  role: 'root' | 'spawned' | 'review' | 'helper';
  parentId?: string;
  forkedFrom?: string;
  /** Set if the file continues history that lies elsewhere: a fork, or a rewind of this thread. */
  base?: { threadId?: string; endOrdinal?: number; time?: string };
  /** The file was begun by a rewind to the first turn, which continues no history. */
  startsOver?: boolean;
  /** The file has lost its first line, and `id` is made up. */
  isMissing?: boolean;
  project?: string;
  startedAt?: number;
  createdAt?: string;
}

export function readHeader(record: JsonObject, fallbackId: () => string): Header {
  const payload = asObject(record.payload);
  const { subagent } = asObject(payload.source);
  const spawn = asObject(subagent).thread_spawn;
  const base = payload.history_base ? asObject(payload.history_base) : undefined;
  const forkedFrom = asString(payload.forked_from_id);
  const parentId = asString(payload.parent_thread_id) ?? asString(asObject(spawn).parent_thread_id);
  return {
    id: asString(payload.id) ?? fallbackId(),
    version: versionRank(payload.cli_version),
    provider: asString(payload.model_provider),
    source: asString(payload.source),
    role: !subagent ? 'root' : spawn ? 'spawned' : subagent === 'review' ? 'review' : 'helper',
    // Version 0.135 names a reviewer's parent only as the source of its fork.
    parentId: parentId ?? (subagent ? forkedFrom : undefined),
    forkedFrom,
    base: base && {
      threadId: asString(base.thread_id),
      endOrdinal: asNumber(base.end_ordinal_exclusive),
      time: asString(record.timestamp),
    },
    project: asString(payload.cwd),
    createdAt: asString(payload.timestamp),
    startedAt: asTime(payload.timestamp) ?? asTime(record.timestamp),
  };
}

/** Copies of a rollout share this. Each rewind of a thread has its own. */
export function rolloutKey({ id, base, version = 0, createdAt }: Header): string {
  if (base) return `${id} ${base.endOrdinal} ${base.time}`;
  return version >= SINCE.usageRecords ? `${id} ${createdAt}` : id;
}

export function inheritsTotal({ base, forkedFrom }: Header): boolean {
  return base !== undefined || forkedFrom !== undefined;
}

/** A fork with no `history_base` begins with a copy of its source's lines. */
export function replaysHistory(header: Header): boolean {
  return header.forkedFrom !== undefined && header.base === undefined;
}

/** Ids are UUIDv7, whose first 13 characters are the time of their making. */
export function isOwnTurn(header: Header, turnId: string): boolean {
  return !isImportedTurn(turnId) && turnId.slice(0, 13) >= header.id.slice(0, 13);
}

/** The app can import another agent's session. Its turns are text, for which no request was made. */
export function isImportedTurn(turnId: string | undefined): boolean {
  return turnId?.startsWith('external-import-turn-') ?? false;
}

export function isRewind({ base, forkedFrom, id, startsOver }: Header): boolean {
  if (startsOver) return true;
  return base !== undefined && (base.threadId === id || forkedFrom === undefined);
}
