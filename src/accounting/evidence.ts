import type { Counts } from './counts.js';
import type { Fingerprint } from './fingerprint.js';
import type { Gap, Interval, Place } from './gaps.js';
import type { Size } from './range.js';
import type { PriceSignals } from './price-signals.js';
import type { Reduction } from './usage.js';

/** What a source's input and output include. Null: the source does not say. */
export interface Convention {
  inputIncludesCache: boolean | null;
  outputIncludesReasoning: boolean | null;
}

export const INCLUSIVE: Convention = { inputIncludesCache: true, outputIncludesReasoning: true };
export const CACHE_APART: Convention = { inputIncludesCache: false, outputIncludesReasoning: true };

export const PURPOSES = ['conversation', 'compaction', 'title', 'review', 'other'] as const;
/** What a call was made for. `other` is a side call of any other kind, such as a web tool's. */
export type Purpose = (typeof PURPOSES)[number];

/** The thread of a run's own conversation, as against a subagent's. */
export const MAIN_THREAD = 'main';

/** Billed work, in its source's own convention. No two entries of an audit overlap. */
export interface Entry extends Place, PriceSignals {
  /** A remainder is what a summary holds beyond the calls that are itemised. */
  kind: 'call' | 'remainder';
  counts: Counts;
  /** The default is `INCLUSIVE`. */
  convention?: Convention;
  model?: string;
  /** For a sum with no `model`: the one that its source names. It prices only the estimate's floor. */
  likelyModel?: string;
  provider?: string;
  /** The provider's id of the response, and no other kind of id: formats are matched on it. */
  responseId?: string;
  /** Milliseconds since the epoch. */
  time?: number;
  /** For a remainder: when its calls were made. For a recorder's call: from request to reply. */
  interval?: Interval;
  /** `MAIN_THREAD`, or the id of a subagent's conversation. Absent if the source does not say. */
  thread?: string;
  /** The name of the subagent's kind, such as `Explore`. Never its task's description. */
  subagent?: string;
  purpose?: Purpose;
  /** The names of the tools that the reply asked for, in order and with repeats. */
  tools?: readonly string[];
  /** Set on a recorder's call once a harness's trace has named it too. */
  isTraced?: boolean;
  /** The call's output is not stated on its own: it counts as 0 here, and a remainder holds it. */
  outputInRemainder?: boolean;
  /** How many requests it stands for: by default, one for a call and unknown for a remainder. */
  requests?: number;
}

export const OUTCOMES = ['succeeded', 'failed', 'cancelled', 'unknown'] as const;
export type Outcome = (typeof OUTCOMES)[number];

/**
 * Where a format's counts were taken, which settles what decides when several record the same work.
 *
 * - `wire`: between the harness and the provider, so it has every request.
 * - `client`: at every request, but inside the harness's process.
 * - `native`: the harness's own log, stream or database.
 * - `telemetry`: what the harness sent to a collector. It completes the harness's own log.
 * - `events`: a middleware's record of the calls that passed through it.
 * - `summary`: the sums that a program around the harness reports.
 * - `export`: a copy for other tools, which may lack calls or repeat them.
 */
export const SOURCES = [
  'wire',
  'client',
  'native',
  'telemetry',
  'events',
  'summary',
  'export',
] as const;
export type Source = (typeof SOURCES)[number];

/** Milliseconds since the epoch. `before` is the first moment that lies outside. */
export interface Window {
  since?: number;
  before?: number;
}

/** All that an extractor knows of one run: a root invocation or session, with its subagents. */
export interface RunEvidence {
  /** The same in every audit of this run, and shared with no other run. */
  id: string;
  harness: string;
  outcome: Outcome;
  startedAt?: number;
  /** The default is `native`. */
  source?: Source;
  /**
   * The other names that formats know this work by, such as `session:ID` for each subagent's
   * session. `session:` with the run's own id goes without saying.
   */
  aliases?: string[];
  /** When it ran. Needed only where its entries are sums, and so do not show that. */
  span?: Interval;
  /** Set if dates left out some of the run, so that this is only the part within them. */
  cutTo?: Window;
  /** The files that the evidence rests on. Damage to one of them is a loss for the run. */
  files: string[];
  /** Files of this run that add nothing, such as stale copies. Damage to them does not matter. */
  copies?: string[];
  /** Such as project, agent, task and reward. */
  labels: Record<string, string | number>;
  entries: Entry[];
  gaps: Gap[];
  /** Usage that its source had already reduced. It joins the entries at the sum. */
  reduced?: Reduction[];
  /** The trace's own cost figures, by currency. */
  harnessEstimates?: Record<string, number>;
  /** The totals that a program around the harness states for this run. They are only shown. */
  claimed?: { input_tokens: number; output_tokens: number };

  /** Set if this stands for a file that could not be read, and so may be a run. */
  isUnreadable?: boolean;
  /** Set if this run is a folder: the one that its own `files` lie in. */
  folder?: Folder;
  /** Set by a `wire` or `client` source, whose aliases are the runs that it says it covers. */
  recording?: {
    /** How many requests it saw, with the refused ones. */
    attempts: number;
    /** The aliases of the runs that had usage before the recording began. */
    resumed: string[];
  };
  /** Set by a `telemetry` source. An archive does not keep it. */
  supplement?: Supplement;
  /** For a summary or telemetry: the harnesses whose own logs could be this work with no alias to show it. */
  mayRepeat?: string[];
  /** Set if all of a process's requests go to one address, so that no side call escapes a recorder. */
  hasOneEndpoint?: boolean;
  /** For a summary: the output on the harness's own counter, and the gap of any form below it. */
  counter?: { output: number; gap: Gap };
  /** How many records its traces have. It tells an earlier state of the same files from a later one. */
  records?: number;
  /** Set if an earlier audit stored this run. The run's `files` are then the stored ones. */
  saved?: Saved;
  /** Set if an archive kept this run: the records seen in each trace, and those that it rests on. */
  archived?: { files?: string[]; records: ReadonlyMap<string, number> };
}

/** What telemetry adds to the harness's own trace of the same work. */
interface Supplement {
  /** The calls that no such trace counts, not even in its sums. */
  uncounted: ReadonlySet<Entry>;
  /** The losses that such a trace can hide. The run's other gaps are of the telemetry alone. */
  losses: Gap[];
  /**
   * The gaps of the trace that it rules out, each kind up to so many `times`, given that the two
   * agree on every other call. Absent if the telemetry may lack something itself.
   */
  rulesOut?: { matches: (gap: Gap) => boolean; times?: number }[];
}

export interface Folder {
  /**
   * What a file is for, by its path inside the folder. A `bystander` calls models but is not the
   * run, as a judge does. An `output` is what the run produced, and may be any kind of file.
   */
  roleOf(path: string): 'trace' | 'export' | 'output' | 'bystander';
  /** The subfolders that must hold a trace, each with the gap for when it does not. */
  expected: { subfolder: string; gap: Gap }[];
}

export const ANY_RUN = /^/;

interface Saved {
  /** Names what it was stored in. The runs of one document do not overlap. */
  document: string;
  /** The traces that it was made from. */
  files: string[];
  assumed: string[];
  /** The harness that made the run, where the run's own `harness` names only the stored format. */
  harness?: string;
  /** Matches the ids of other runs whose work it may hold, where what linked them was not stored. */
  mayHold?: RegExp;
  /** Stands in for the entries, where those were not stored. */
  fingerprint?: Fingerprint;
  /** What each gap code was found to hide. */
  sizes?: ReadonlyMap<string, Size>;
  /** The report does not say when the run ended, so `span` is no ground for dating its calls. */
  isEndUnknown?: boolean;
  isFromFirstRelease?: boolean;
}

export function sourceOf({ source = 'native' }: RunEvidence): Source {
  return source;
}

/** All of a run's aliases. */
export function namesOf({ id, aliases = [] }: RunEvidence): string[] {
  return [`session:${id}`, ...aliases];
}

export function pathsOf(run: RunEvidence): string[] {
  return run.files.concat(run.copies ?? []);
}

/** Where to point at something that is true of a whole run. */
export function placeOfRun({ id, files }: Pick<RunEvidence, 'id' | 'files'>): Place {
  return { file: files[0] ?? id, line: 1 };
}
