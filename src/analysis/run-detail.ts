/** What `show` says about one run. It holds counts, names and places, and no prompt or tool text. */
import type { SizedGap } from '../accounting/allowance.js';
import type { Entry } from '../accounting/evidence.js';
import { nullsTotal } from '../accounting/gaps.js';
import { compareText } from '../collections.js';
import { provenanceOf, type Provenance } from './basis.js';
import { isoTime } from './calendar.js';
import {
  cacheMissesOf,
  compactionsOf,
  conversationsOf,
  pointsOf,
  sourcesOf,
  type CacheMiss,
  type Compaction,
  type ContextPoint,
  type ContextSource,
} from './conversation.js';
import { spanOfCalls } from './digest.js';
import { disagreementsOf, type Disagreement } from './disagreements.js';
import { groupRuns, type Grouping } from './group.js';
import { addLikelyModels, onlyLikelyModel } from './models.js';
import type { GapSummary, Group } from './report-schema.js';
import { buildOverview, type Audit } from './report.js';
import { rowsOf, type RunRow } from './run-list.js';
import type { Run } from './run.js';

/** What `show --json` prints. */
export interface RunDetail extends Provenance, RunRow {
  schema_version: 1;
  first_call_at: string | null;
  last_call_at: string | null;
  files: string[];
  /** The model that probably used its tokens that name none. It is never counted as theirs. */
  likely_model?: string;
  by_subagent: Part[];
  by_purpose: Part[];
  /** The main conversation. Null if the files list no single calls. */
  context: {
    thread: string | null;
    points: ContextPoint[];
    compactions: Compaction[];
    sources: ContextSource[];
  } | null;
  /** In every thread, in order of time. */
  cache_misses: CacheMiss[];
  gaps: RunGap[];
  disagreements: Disagreement[];
}

export type Part = Pick<Group, 'key' | 'model_usage'>;

export interface RunGap extends GapSummary {
  places: GapPlace[];
}

interface GapPlace {
  file: string;
  line: number;
  detail: string | null;
  time: string | null;
  thread: string | null;
  /** The main conversation's call that it lies next to, if it lies at one place in it. */
  call: number | null;
}

export function buildRunDetail(run: Run, { ids, context }: Audit): RunDetail {
  const overview = buildOverview([run], { ...context, by: undefined });
  const account = run.account();
  const conversations = conversationsOf(account.items);
  const [main] = conversations;
  const callNumbers = new Map(main?.map(({ entry }, index) => [entry, index + 1]));
  const partsBy = (by: Grouping): Part[] =>
    groupRuns([run], [by]).map(({ key, model_usage }) => ({ key, model_usage }));
  const span = spanOfCalls(run);
  return {
    schema_version: 1,
    ...provenanceOf(overview),
    ...(rowsOf([run], ids)[0] as RunRow),
    first_call_at: span?.from ?? null,
    last_call_at: span?.until ?? null,
    files: run.evidence.files,
    likely_model: onlyLikelyModel(addLikelyModels(new Set(), run.evidence)),
    by_subagent: partsBy('subagent'),
    by_purpose: partsBy('purpose'),
    context: main
      ? {
          thread: main[0]?.entry.thread ?? null,
          points: pointsOf(main),
          compactions: compactionsOf(main, account),
          sources: sourcesOf(main),
        }
      : null,
    cache_misses: conversations
      .flatMap((calls) => cacheMissesOf(calls, run.price))
      .sort((a, b) => compareText(a.time ?? '', b.time ?? '')),
    gaps: overview.gaps.map((summary) => {
      const own = account.gaps.filter(({ gap }) => gap.code === summary.code);
      const { file, line, detail = null } = summary.example;
      const example = { file, line, detail, time: null, thread: null, call: null };
      return {
        ...summary,
        places: own.length > 0 ? own.map((it) => placeOf(it, callNumbers)) : [example],
      };
    }),
    disagreements: disagreementsOf(run),
  };
}

/** A blind spot could hide work anywhere, so only a loss is set beside a call. */
function placeOf({ gap, near }: SizedGap, callNumbers: ReadonlyMap<Entry, number>): GapPlace {
  const { file, line, detail = null, thread = null, interval, kind } = gap;
  const isPlaced = kind === 'loss' && nullsTotal(gap) && near?.file === file;
  const call = (isPlaced && near && callNumbers.get(near)) || null;
  return { file, line, detail, time: isoTime(interval?.until) ?? null, thread, call };
}
