import type { Counts } from '../../accounting/counts.js';
import type { Entry, Outcome } from '../../accounting/evidence.js';
import type { Gap, Place } from '../../accounting/gaps.js';
import type { MeasureSet } from '../../accounting/measures.js';

/** One response, merged from all the lines that repeat it. */
export interface Message {
  /** Absent only in hand-made logs. */
  id: string | undefined;
  /** The answer, then any pass that is billed on top of it, such as an advisor's. */
  calls: [Entry, ...Entry[]];
  /** Some line has a `stop_reason`. */
  stopped: boolean;
  usedServerTool: boolean;
  /** Set where an earlier reply has the same id: its id with its input. */
  key?: string;
  /** The counts that no line states, though `calls` may hold a zero for them. */
  omitted: MeasureSet;
  /** A request record in its own log shows that it is no copy. */
  requested: boolean;
  inSubagent: boolean;
}

/** What a summary counts under one requested model name, with the cache apart from input. */
export interface ModelSum {
  model: string | undefined;
  counts: Counts;
  cacheWrite1hTokens: number;
  webSearches: number;
}

/** Claude Code's own total, which includes side calls that have no line. */
export interface Summary extends Place {
  models: ModelSum[];
  costUsd: number | undefined;
}

/** A stretch of one file. It is stale if another has all its messages and keys. */
export interface Segment extends Place {
  /** How many records it has. */
  size: number;
  sessionId: string;
  /** Stand for the records that bear on a total and have no message id. */
  keys: string[];
  messages: Message[];
  gaps: Gap[];
  /** The first sign of a call that has no line of its own. */
  sideCallSign?: Place;
  project?: string;
  startedAt?: number;
}

/** A `cost-state` record. */
export interface CostState {
  summary: Summary;
  /** The id of the reply before it, if no request lies in between. */
  after: string | undefined;
  /** How many replies the log has by then. */
  replies: number;
  /** When its counting began. A resume or a fork that restores the counts restores this too. */
  countsSince: number | undefined;
}

/** The last reply that a fork copied from its parent. */
export interface ForkPoint {
  id: string;
  line: number;
  time: number | undefined;
}

/** The log of a session's main thread, or of one subagent. */
export interface LogThread extends Segment {
  agentId: string | undefined;
  hasRequests: boolean;
  summaries: CostState[];
  /** A request or a reply comes after the last summary. */
  activeSinceSummary: boolean;
  /** Compactions and web tools since the last summary: calls with no line of their own. */
  sideCalls: (Place & { time: number | undefined })[];
  children: (Place & { agentId?: string; workflowId?: string })[];
  /** Set only where copies are marked as such. */
  lastCopy?: ForkPoint;
  /** It carries on from lines of another session in the same file. */
  continuesAnother: boolean;
  route?: string;
  /** The other ids under which its requests were sent. */
  otherIds: string[];
  interactive: boolean;
  onLogin: boolean;
  /** Every entrypoint but `claude -p` asks for a title. */
  asksForTitle: boolean;
  titled: boolean;
}

export interface StreamResult extends Place {
  key: string;
  /** This turn's main thread alone. */
  turnUsage: Counts;
  /** Read only where the gain is not stated. */
  sessionSoFar: Summary | undefined;
  sinceLastResult: Summary | undefined;
  startsProcess: boolean;
}

/** One session's part of a stream or of a JSON result. */
export interface StreamSession extends Segment {
  version?: number;
  hasInit: boolean;
  servedByAnthropic: boolean | undefined;
  /** The last reply of each foreground subagent that has no line. */
  unprinted: (Place & { counts: Counts })[];
  results: StreamResult[];
  outcome: Outcome;
}

export interface ClaudeFacts {
  threads: LogThread[];
  streams: StreamSession[];
}
