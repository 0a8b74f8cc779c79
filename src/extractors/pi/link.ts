/** Makes one run of each session's file and streams. */
import type { RunEvidence } from '../../accounting/evidence.js';
import type { Gap } from '../../accounting/gaps.js';
import { earliest, groupBy, sumBy, unique } from '../../collections.js';
import { settleCopies } from '../copies.js';
import type { ScannedFile } from '../extractor.js';
import { digest, statedLabels } from '../runs.js';
import type { Work } from './conversation.js';
import { piGaps } from './gaps.js';
import type { Recording } from './scan.js';

type Found = Recording & { file: ScannedFile<Recording[]> };

export function link(files: readonly ScannedFile<Recording[]>[]): RunEvidence[] {
  const found = files.flatMap((file) =>
    file.facts.map((recording) => Object.assign({ file }, recording)),
  );
  const sessions = groupBy(found, ({ id, work }) => id ?? digest(work.at(-1)?.key ?? ''));
  return Array.from(sessions, ([id, recordings]) => runOf(id, recordings));
}

function runOf(id: string, recordings: readonly Found[]): RunEvidence {
  const { kept, files, copies } = settleCopies(recordings, ({ file, form, work, records }) => ({
    file,
    marks: recordings.length > 1 ? work.map(({ key }) => `${form} ${key}`) : [],
    records,
  }));
  const logs = kept.filter((it) => it.form === 'log');
  const streams = kept.filter((it) => it.form !== 'log');
  // The session file goes first, since only it says which model and hook wrote a summary.
  const work = distinctWork([...logs, ...streams]);
  const place = { file: files[0] ?? id, line: 1 };
  const gaps = [...work, ...kept].flatMap((it) => it.gaps);
  if (logs.length > 0 && !holdAll(logs, streams)) gaps.push(piGaps.at('file_behind', place));
  const settled = streams.filter((it) => it.isSettled);
  if (logs.length === 0 || settled.length === 0 || !holdAll(settled, logs)) {
    gaps.push(piGaps.at('pi_unlogged_summary', place));
  }
  if (kept.some((it) => it.isOpenClaw)) gaps.push(openClawGap(place.file));

  const cost = sumBy(work, (it) => it.cost);
  return {
    id,
    harness: 'pi',
    outcome: (logs[0] ?? latestOf(streams))?.outcome ?? 'unknown',
    startedAt: earliest(kept.map((it) => it.startedAt)),
    files: unique(files),
    copies,
    labels: statedLabels({ project: kept.find((it) => it.cwd)?.cwd }),
    entries: work.flatMap((it) => it.entries),
    gaps,
    harnessEstimates: cost > 0 ? { USD: cost } : undefined,
  };
}

function distinctWork(recordings: readonly Recording[]): Work[] {
  const all = recordings.flatMap((it) => it.work);
  if (recordings.length === 1) return all;
  const seen = new Set<string>();
  return all.filter(({ key }) => !seen.has(key) && seen.add(key));
}

/** Whether `holders` have every reply and compaction that `others` have. */
function holdAll(holders: readonly Recording[], others: readonly Recording[]): boolean {
  if (others.length === 0) return true;
  const held = new Set(holders.flatMap(({ work }) => work.map((it) => it.key)));
  return others.every(({ work }) => work.every((it) => !it.isInBothForms || held.has(it.key)));
}

function latestOf(streams: readonly Recording[]): Recording | undefined {
  const timeOf = ({ work }: Recording): number =>
    work.findLast((it) => it.entries.length > 0)?.entries[0]?.time ?? 0;
  return streams.toSorted((a, b) => timeOf(b) - timeOf(a))[0];
}

function openClawGap(file: string): Gap {
  const detail = 'OpenClaw wrote this session, and has not been checked against a bill.';
  return piGaps.at('pi_extension_usage', { file, line: 1 }, { detail, hides: 'anything' });
}
