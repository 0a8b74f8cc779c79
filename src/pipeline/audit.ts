import { resolve } from 'node:path';
import type { RunEvidence } from '../accounting/evidence.js';
import { Calendar } from '../analysis/calendar.js';
import { groupingsFrom, isPeriod, type Groupings } from '../analysis/group.js';
import { projectFinder, projectName } from '../analysis/projects.js';
import type { Report } from '../analysis/report-schema.js';
import { buildReport, type Audit } from '../analysis/report.js';
import { settleRun, type Assumptions, type Run } from '../analysis/run.js';
import { cutRun, hasDates, selectionFrom, selectRuns, type Filters } from '../analysis/select.js';
import { compareText, sortedUnique } from '../collections.js';
import { InputError, NothingFoundError, requireKnownOptions } from '../errors.js';
import { extractors } from '../extractors/index.js';
import { excludeTasks } from './exclude.js';
import { assumptionsFrom, definitionOf, explainGap } from './gap-codes.js';
import { linkRuns, UNKNOWN_HARNESS } from './link.js';
import { loadPriceList } from './price-file.js';
import { scanPaths, type ScanOptions } from './scan-paths.js';

export interface AuditOptions extends ScanOptions, Filters {
  /** The codes of blind spots that you vouch for, or `all`. Losses cannot be assumed. */
  assume?: readonly string[];
  /** One key, or two as in `month,model`. */
  by?: Groupings;
  /** Paths of NeMo Relay pricing catalogs or genai-prices' data.json. They win over bundled prices. */
  prices?: string | readonly string[];
}

export const HARNESSES: readonly string[] = [...extractors.map((it) => it.name), UNKNOWN_HARNESS];

const LIST_OPTIONS = ['paths', 'exclude', 'harnesses', 'projects', 'assume'] as const;
const OTHER_OPTIONS = ['since', 'until', 'timeZone', 'by', 'prices', 'onProgress'] as const;
export const AUDIT_OPTIONS = [...LIST_OPTIONS, ...OTHER_OPTIONS];

const MAX_HINTED = 20;

/** Reads traces and totals them. Throws an `InputError` for a bad option or path, or no runs. */
export async function audit(options: AuditOptions = {}): Promise<Report> {
  return buildReport(await readAudit(options));
}

export async function readAudit(options: AuditOptions): Promise<Audit> {
  requireShape(options);
  for (const harness of options.harnesses ?? []) requireOneOf(HARNESSES, harness, '--harness');
  const assumptions = assumptionsFrom(options.assume ?? []);
  const by = options.by === undefined ? undefined : groupingsFrom(options.by);
  const calendar = new Calendar(options.timeZone);
  const projects = options.projects?.map((name) =>
    /^\.\.?(?:$|[/\\])/.test(name) ? resolve(name) : name,
  );
  const selection = selectionFrom({ ...options, projects }, calendar);
  const priceList = await loadPriceList(options.prices);

  const { found, skipped, excluded } = await findRuns(options);
  const fold = projectFinder(
    found.flatMap(({ labels }) => (labels.project ? `${labels.project}` : [])),
  );
  const projectOf = ({ labels }: RunEvidence): string | undefined =>
    labels.project ? fold(`${labels.project}`) : undefined;
  const usesDates = hasDates(selection) || by?.some(isPeriod);
  const prepared = found
    .map((run) => (usesDates ? withAssumedEnd(run, assumptions) : run))
    .map((run) => (by?.includes('user') ? run : withoutUser(run)));

  const selected = (selection ? selectRuns(prepared, selection, projectOf) : prepared).sort(
    byStart,
  );
  const wholeRuns = {
    *[Symbol.iterator](): Iterator<Run> {
      for (const evidence of selected) {
        const run = settleRun(evidence, assumptions, priceList, definitionOf);
        run.project = projectOf(evidence);
        yield run;
      }
    },
  };
  const parts =
    selection && hasDates(selection)
      ? [...wholeRuns].flatMap((run) => cutRun(run, selection) ?? [])
      : undefined;
  const kept = parts?.map((run) => run.evidence) ?? selected;
  if (kept.length === 0) {
    const starts = found.flatMap(({ startedAt }) => startedAt ?? []).sort((a, b) => a - b);
    const days = starts.map((time) => calendar.clockAt(time).slice(0, 10));
    const names = found.flatMap((run) => projectOf(run) ?? []).map(projectName);
    const hints = [
      hasDates(selection) && days[0] && `they began from ${days[0]} to ${days.at(-1)}`,
      options.harnesses &&
        valuesHint(
          'harnesses',
          found.map(({ harness }) => harness),
        ),
      projects && valuesHint('projects', names),
    ];
    throw new NothingFoundError(whyNoRuns(found.length, skipped.length, hints));
  }
  const context = {
    by: options.by,
    calendar,
    catalog: {
      list: priceList.name,
      date: priceList.date,
      later_runs: priceList.countLaterRuns(kept),
    },
    selection,
    runsLeftOut: found.length - kept.length,
    skipped,
    excluded,
    explain: explainGap,
  };
  return { runs: parts ?? wholeRuns, ids: kept.map(({ id }) => id), context };
}

/** A function of its own, so that what was scanned can be freed once it is linked. */
async function findRuns(
  options: ScanOptions,
): Promise<{ found: RunEvidence[] } & Pick<Report, 'skipped' | 'excluded'>> {
  const scans = await scanPaths(options);
  const { runs, skipped } = await linkRuns(scans);
  const { kept, excluded } = await excludeTasks(runs, scans.excluded);
  return { found: kept, skipped, excluded };
}

/** With `--assume end_unknown`, a run from a report that states no end counts at its start. */
function withAssumedEnd(run: RunEvidence, assumptions: Assumptions): RunEvidence {
  const { startedAt: at, saved } = run;
  const isAssumed = assumptions === 'all' || assumptions.has('end_unknown');
  if (!isAssumed || !saved?.isEndUnknown || at === undefined) return run;
  const assumed = [...saved.assumed, 'end_unknown'];
  return {
    ...run,
    span: { from: at, until: at },
    saved: { ...saved, assumed, isEndUnknown: false },
  };
}

/** Who ran something is personal, so no output has it unless `--by user` asks. */
function withoutUser(run: RunEvidence): RunEvidence {
  const { user, ...labels } = run.labels;
  return user === undefined ? run : { ...run, labels };
}

function requireOneOf(choices: readonly string[], value: string, option: string): void {
  if (choices.includes(value)) return;
  throw new InputError(`${option} takes ${choices.join(', ')}; not "${value}"`);
}

/** A caller in plain JavaScript gets no help from the types. */
function requireShape(options: AuditOptions): void {
  requireKnownOptions(options, AUDIT_OPTIONS);
  for (const name of LIST_OPTIONS) {
    const value = options[name] ?? [];
    if (!Array.isArray(value)) {
      throw new InputError(`${name} takes an array, such as [${JSON.stringify(value)}]`);
    }
  }
}

function valuesHint(what: string, values: readonly string[]): string | false {
  const names = sortedUnique(values);
  const more = names.length > MAX_HINTED ? ', ...' : '';
  return names.length > 0 && `the ${what} are ${names.slice(0, MAX_HINTED).join(', ')}${more}`;
}

/** `hints` say what the filters could have matched. */
function whyNoRuns(found: number, skipped: number, hints: readonly unknown[]): string {
  if (found > 0) {
    return [`no runs found: the filters leave out all ${found}`, ...hints]
      .filter(Boolean)
      .join('; ');
  }
  return skipped > 0
    ? `no runs found: none of the files is a trace (${skipped} skipped)`
    : 'no runs found';
}

function byStart(a: RunEvidence, b: RunEvidence): number {
  const start = (run: RunEvidence): number => run.startedAt ?? Number.MAX_SAFE_INTEGER;
  return start(a) - start(b) || compareText(a.id, b.id) || compareText(a.harness, b.harness);
}
