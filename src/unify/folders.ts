/** A run can be a folder, as a benchmark's trial is. Whatever traces lie in it are that run. */
import { dirname, relative, resolve, sep } from 'node:path';
import { pathsOf, placeOfRun, sourceOf } from '../accounting/evidence.js';
import type { Folder, RunEvidence } from '../accounting/evidence.js';
import { getOrCreate, partition, unique } from '../collections.js';
import { joinRuns } from '../extractors/runs.js';
import { unifyGaps } from './gaps.js';
import { decide, stateOfRuns } from './same-run.js';
import { formOf, isRecording, sizeOf, supersede, type Runs } from './work.js';

type FolderRun = RunEvidence & { folder: Folder };

/** A run in a folder, with the paths of its files there, written with `/`. */
interface Member {
  run: RunEvidence;
  paths: string[];
}

interface Placement {
  members: Map<RunEvidence, Member[]>;
  outside: RunEvidence[];
  /** The folders that hold a copy of a run which counts in another. */
  sharers: Set<RunEvidence>;
}

/**
 * One call can lie in five of a folder's files, so one form decides. The logs of different
 * harnesses are different work, and so make one form together.
 */
export function decideInFolders(runs: RunEvidence[], folders: RunEvidence[]): RunEvidence[] {
  const { members, outside } = place(runs, folders);
  const keyOf = (run: RunEvidence): string => (sourceOf(run) === 'native' ? '' : formOf(run));
  const inside = [...members].flatMap(([{ id }, own]) => {
    const named = own.map(({ run }) => ({
      ...run,
      aliases: [...(run.aliases ?? []), `folder:${id}`],
    }));
    const [recordings, traces] = partition(named, isRecording);
    return traces.length > 0 ? decide(traces as Runs, keyOf).concat(recordings) : recordings;
  });
  return outside.concat(inside);
}

/** Makes one run of each folder, from the runs that are left in it. */
export function joinFolders(runs: RunEvidence[], folders: RunEvidence[]): RunEvidence[] {
  const { members, outside, sharers } = place(runs, folders);
  const joined = (folders as FolderRun[]).map((head) => {
    const own = members.get(head) ?? [];
    if (!sharers.has(head)) return join(head, own);
    const gaps = [unifyGaps.at('folder_shared', placeOfRun(head))];
    return supersede({ ...head, entries: [], harnessEstimates: {}, gaps }, runsOf(own));
  });
  return outside.concat(joined);
}

function join(head: FolderRun, members: readonly Member[]): RunEvidence {
  const traces = runsOf(members).filter((run) => !run.isUnreadable);
  const [counted, idle] = partition(
    members,
    (it) => !it.run.isUnreadable || mayHideCalls(it, head.folder, traces),
  );
  const paths = counted.flatMap((it) => (it.run.isUnreadable ? [] : it.paths));
  const absent = head.folder.expected
    .filter(({ subfolder }) => !paths.some((path) => path.startsWith(subfolder)))
    .map(({ gap }) => gap);
  const aliases = [`folder:${head.id}`];
  const [first] = traces;
  if (!first) {
    const alone = { ...head, aliases, gaps: [...head.gaps, ...absent] };
    return supersede(joinRuns([alone, ...runsOf(counted)]), runsOf(idle));
  }

  // Logs that prove their own end also show that no call was open when the folder's run stopped.
  const isProven = first.source !== 'export' && stateOfRuns(traces) === 'exact';
  const { input: input_tokens, output: output_tokens } = sizeOf(head.entries);
  // A trial ends normally even if its agent gave up, as it does when a quota is used up.
  const gaveUp = head.outcome === 'succeeded' && traces.every((it) => it.outcome === 'failed');
  const frame: RunEvidence = {
    ...head,
    outcome: gaveUp ? 'failed' : head.outcome,
    source: first.source,
    aliases,
    entries: [],
    harnessEstimates: {},
    claimed: head.entries.length > 0 ? { input_tokens, output_tokens } : undefined,
    gaps: [...(isProven ? [] : head.gaps), ...absent],
  };
  return supersede(joinRuns([frame, ...runsOf(counted)]), runsOf(idle));
}

/**
 * An unreadable file among a harness's logs may be one of them. Beside an export, a whole file in
 * an unknown format is the log that the export was made from.
 */
function mayHideCalls({ run, paths }: Member, folder: Folder, traces: RunEvidence[]): boolean {
  const roles = paths.map(folder.roleOf);
  if (roles.every((role) => role === 'bystander' || role === 'output')) return false;
  if (traces.some(({ source }) => source !== 'export')) return roles.some((it) => it !== 'export');
  return traces.length === 0 || run.gaps.some(({ code }) => code !== 'unrecognised_file');
}

function place(runs: RunEvidence[], folders: readonly RunEvidence[]): Placement {
  const placement: Placement = { members: new Map(), outside: runs, sharers: new Set() };
  if (folders.length === 0) return placement;
  const locate = locator(folders as FolderRun[]);
  placement.outside = runs.filter((run) => {
    const places = pathsOf(run)
      .flatMap(locate)
      .filter(({ head, path }) => run.isUnreadable || head.folder.roleOf(path) !== 'bystander');
    const [head, ...others] = unique(places.map((it) => it.head));
    if (!head) return true;
    getOrCreate(placement.members, head, () => []).push({
      run,
      paths: places.map((it) => it.path),
    });
    for (const other of others) placement.sharers.add(other);
    return false;
  });
  return placement;
}

/** Finds the innermost folder around a file. It is the folder of each run whose files lie there. */
function locator(heads: FolderRun[]): (file: string) => { head: FolderRun; path: string }[] {
  const headsAt = new Map<string, FolderRun[]>();
  for (const head of heads) {
    for (const folder of unique(pathsOf(head).map((path) => resolve(dirname(path))))) {
      getOrCreate(headsAt, folder, () => []).push(head);
    }
  }
  return (file) => {
    for (let at = resolve(file); at !== dirname(at); at = dirname(at)) {
      const found = headsAt.get(dirname(at));
      if (!found) continue;
      const path = relative(dirname(at), file).replaceAll(sep, '/');
      return found.map((head) => ({ head, path }));
    }
    return [];
  };
}

function runsOf(members: readonly Member[]): RunEvidence[] {
  return members.map(({ run }) => run);
}
