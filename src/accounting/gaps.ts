import { compareText } from '../collections.js';
import type { Purpose } from './evidence.js';
import type { Clues, Doubted, Hidden } from './hidden.js';
import { EVERYTHING, TOTAL, type MeasureSet } from './measures.js';

export const GAP_REASONS = ['unfinished_work', 'missing_usage', 'scope_unverified'] as const;
export type GapReason = (typeof GAP_REASONS)[number];

/** A loss is shown by the files, a blind spot cannot be ruled out, and unreported is never stated. */
export const GAP_KINDS = ['loss', 'blind_spot', 'unreported'] as const;
type GapKind = (typeof GAP_KINDS)[number];

/** How far the truth can be from what was seen, in each direction. */
export interface Extent {
  /** The work that may be missing. It sets the allowance. */
  hides?: Hidden;
  /**
   * The counts that may be too high, in the entries within the gap's scope. The floor leaves them
   * out. Most gaps only hide work, and doubt nothing.
   */
  doubts?: Doubted;
}

/** Whatever can null a total must say what it can hide. */
export type GapDefinition = Description &
  ({ kind: 'unreported' } | { kind: GapKind; hides: Hidden });

interface Description extends Extent {
  reason: GapReason;
  /** What the gap nulls, unless its finder says otherwise. The default is everything. */
  measures?: MeasureSet;
  /** For a narrow screen, in place of a long summary. At most 35 characters fit in 80 columns. */
  title?: string;
  /** One plain sentence on what happened. */
  summary: string;
  /** The next step: the file to add, the code to assume, or how to record next time. */
  remedy: string;
}

/** How one format shows a gap whose code it shares with others. */
interface Wording extends Extent, Partial<Pick<GapDefinition, 'reason' | 'measures' | 'remedy'>> {
  /** One plain sentence on what this format's files show. */
  detail: string;
}

type Reworded = GapDefinition & Pick<Wording, 'detail'> & { code: string };

/** Milliseconds since the epoch, with both ends included. */
export interface Interval {
  from: number;
  until: number;
}

export interface Place {
  file: string;
  line: number;
}

export function byPlace(a: Place, b: Place): number {
  return a.file === b.file ? a.line - b.line : compareText(a.file, b.file);
}

/** Why some measures are unknown. */
export interface Cause {
  code: string;
  reason: GapReason;
  kind: GapKind;
  measures: MeasureSet;
}

/** Where in a run a gap lies. What is not set is not known, so the gap could lie anywhere. */
export interface Scope {
  /** Set only if the gap can be no other model's. */
  model?: string;
  /** As `Entry.thread`, with `MAIN_THREAD` for the run's own conversation. */
  thread?: string;
  /** As `Entry.subagent`. Needed only where no entry of the thread names it. */
  subagent?: string;
  purpose?: Purpose;
  /** When the hidden requests were made. The default is the whole run. */
  interval?: Interval;
}

/** A cause, with the place that shows it. */
export interface Gap extends Cause, Place, Scope, Extent {
  clues?: Clues;
  /** What the file shows, with ids and figures that help to act on it. Never prompt or tool text. */
  detail?: string;
  /** A next step that suits this format better than the code's own. */
  remedy?: string;
}

type Particulars = Partial<Pick<Gap, 'measures' | 'detail' | 'clues'>> & Scope & Extent;

export interface GapTable<Name extends string = string> {
  /** The codes that this table defines. Those that it only rewords are not among them. */
  definitions: Readonly<Record<string, GapDefinition>>;
  cause(name: Name, measures?: MeasureSet): Cause;
  at(name: Name, place: Place, particulars?: Particulars): Gap;
  /** Whether `at` made this gap under this name. */
  is(name: Name, gap: Gap): boolean;
  /** An entry for another table, which reports this table's code in words of its own. */
  reword(code: Name, wording: Wording): Reworded;
}

/**
 * An entry's name is its code, which is part of the public interface: users write it in `--assume`.
 * The name of a reworded entry is private to its table.
 */
export function defineGaps<Name extends string>(
  entries: Record<Name, GapDefinition | Reworded>,
): GapTable<Name> {
  const entryOf = (name: Name): GapDefinition & { code?: string; detail?: string } => entries[name];
  const cause = (name: Name, measures = entries[name].measures ?? EVERYTHING): Cause => {
    const { code = name, reason, kind } = entryOf(name);
    return { code, reason, kind, measures };
  };
  return {
    definitions: Object.fromEntries(
      Object.entries<GapDefinition>(entries).filter(([, entry]) => !('code' in entry)),
    ),
    cause,
    // One literal with every key gives all gaps one shape, which keeps the code that reads them fast.
    at(name, { file, line }, given = {}) {
      const entry = entryOf(name);
      const { detail: sentence } = entry;
      const { detail = sentence } = given;
      return {
        file,
        line,
        code: entry.code ?? name,
        reason: entry.reason,
        kind: entry.kind,
        measures: given.measures ?? entry.measures ?? EVERYTHING,
        detail: sentence === undefined || detail === sentence ? detail : `${sentence} (${detail})`,
        remedy: sentence === undefined ? undefined : entry.remedy,
        hides: given.hides ?? entry.hides,
        doubts: given.doubts ?? entry.doubts,
        clues: given.clues,
        model: given.model,
        thread: given.thread,
        subagent: given.subagent,
        purpose: given.purpose,
        interval: given.interval,
      };
    },
    is(name, gap) {
      const { code = name, detail = '' } = entryOf(name);
      return gap.code === code && (gap.detail ?? '').startsWith(detail);
    },
    reword: (code, wording) => ({ ...entries[code], ...wording, code }),
  };
}

/** Defines work that such files are known to leave out, although they show no sign of it. */
export function blindSpot(about: Omit<Description, 'reason'> & { hides: Hidden }): GapDefinition {
  return { reason: 'scope_unverified', kind: 'blind_spot', ...about };
}

export type GapName<Table> = Table extends GapTable<infer Name> ? Name : never;

/** They may differ in what they null. A saved report can give a code another reason or kind. */
export function isSameKind(a: Cause, b: Cause): boolean {
  return a.code === b.code && a.reason === b.reason && a.kind === b.kind;
}

export function nullsTotal(cause: Cause): boolean {
  return (cause.measures & TOTAL) !== 0;
}

/** All that these causes null. */
export function measuresOf(causes: readonly Cause[]): MeasureSet {
  let set = 0;
  for (const { measures } of causes) set |= measures;
  return set;
}
