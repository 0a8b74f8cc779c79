import type { Counts } from '../../accounting/counts.js';
import type { Outcome } from '../../accounting/evidence.js';
import type { Place } from '../../accounting/gaps.js';
import type { HermesCode } from './gaps.js';

/** One of Hermes's running sums. Its input leaves out the cache. */
export interface Sum extends Place {
  counts: Counts;
  /** Up to 0.3 there were no cache counters, and the input did include the cache. */
  isWholePrompt?: boolean;
  calls?: number;
  /** That of its session's last message. */
  time?: number;
  /** Set only if the sum can be no other model's. */
  model?: string;
  provider?: string;
  baseUrl?: string;
  tier?: string;
  estimatedUsd?: number;
  /** The purpose of a side call. The main loop has none. */
  task?: string;
}

/** What the rules need to know of a session's messages. */
export interface Transcript {
  /** Assistant messages that came from a provider, without the copies that Hermes makes. */
  replies: number;
  assistantMessages: number;
  compactions: number;
  tasksDelegated: number;
  tools: Set<string>;
  endsWithAnswer: boolean;
  hasCutReply: boolean;
  reachedTurnLimit: boolean;
  switchedModel: boolean;
  lastTime: number;
}

/** One copy of a row of `sessions`, from the database or from an export. */
export interface Session extends Place {
  id: string;
  /** The id that Hermes gave it, if other sessions have that one too. */
  sharedId?: string;
  parentId?: string;
  /** The session whose `delegate_task` call started this one. */
  delegatedBy?: string;
  source?: string;
  /** One name for a sum that may span models. */
  statedModel?: string;
  cwd?: string;
  startedAt?: number;
  ended: boolean;
  endReason?: string;
  hasTitle: boolean;
  sum: Sum;
  transcript: Transcript;
  stored?: Stored;
}

/** What only the database has. */
interface Stored {
  /** The parts of the session's sum, by model and route. */
  split: Sum[];
  /** Side calls, which the session's sum leaves out. */
  side: Sum[];
  hasRunningSubagent: boolean;
}

/** What one process said of itself, in a usage file or a stream. */
export interface Receipt extends Place {
  id: string;
  /** The session in which it ended, if compaction moved it out of the first. */
  lastSessionId?: string;
  statedModel?: string;
  startedAt?: number;
  outcome: Outcome;
  /** Absent if a stream stops before its result. */
  sum?: Sum;
  side: Sum[];
  losses: HermesCode[];
}

/** A sign of a run, with no counts. */
export interface Sighting extends Place {
  id: string;
  code: HermesCode;
  assistantMessages: number;
}

export interface HermesFacts {
  sessions: Session[];
  receipts: Receipt[];
  sightings: Sighting[];
  hasStream: boolean;
}

export function noFacts(): HermesFacts {
  return { sessions: [], receipts: [], sightings: [], hasStream: false };
}
