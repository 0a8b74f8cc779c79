import { pathsOf, type RunEvidence } from '../../accounting/evidence.js';
import type { Gap, Place } from '../../accounting/gaps.js';
import { getOrCreate, unique } from '../../collections.js';
import type { ScannedFile } from '../extractor.js';
import { joinRuns, supersede } from '../runs.js';
import { decide, isProven, type Decision } from './evidence.js';
import { fileLocator, isTrial } from './folders.js';
import { harborGaps } from './gaps.js';
import type { HarborFacts } from './scanner.js';

/** A judge or a simulated user can call models too, but is not the agent on trial. */
const NOT_THE_AGENT = /^(?:steps\/[^/]+\/)?(?:verifier|user-agent)\//;
const TASK_OUTPUT = /^(?:steps\/[^/]+\/)?(?:verifier|user-agent|artifacts)\//;
const TRAJECTORY = /(?:^|\/)trajectory[^/]*\.json$/;

/** A run in a trial's folder, with the paths of its files there. */
interface Member {
  run: RunEvidence;
  paths: string[];
}

/** Folds the runs in each trial's folder into that trial. */
export function combineTrials(
  runs: RunEvidence[],
  files: readonly ScannedFile<HarborFacts>[],
): RunEvidence[] {
  const locate = fileLocator(runs);
  const members = new Map<RunEvidence, Member[]>();
  const sharers = new Set<RunEvidence>();
  const others = runs.filter((run) => {
    if (run.harness === 'harbor') return !isTrial(run) && run.gaps.length > 0;
    const places = pathsOf(run)
      .flatMap((path) => locate(path) ?? [])
      .filter(({ inside }) => isStray(run) || !NOT_THE_AGENT.test(inside));
    const [trial, ...rest] = unique(places.flatMap(({ trials }) => trials));
    if (!trial) return true;
    getOrCreate(members, trial, () => []).push({ run, paths: places.map(({ inside }) => inside) });
    for (const sharer of rest) sharers.add(sharer);
    return false;
  });

  const stepsIn = new Map(files.map(({ path, facts }) => [path, facts.trials[0]?.result?.steps]));
  const trials = runs.filter(isTrial).map((trial) => {
    const place = { file: trial.files[0] ?? '', line: 1 };
    const own = members.get(trial) ?? [];
    if (!sharers.has(trial)) return settleTrial(trial, own, stepsIn.get(place.file) ?? [], place);
    const gaps = [harborGaps.at('logs_shared', place)];
    const bare = { ...trial, entries: [], harnessEstimates: {}, gaps };
    return own.reduce<RunEvidence>((whole, { run }) => supersede(whole, run), bare);
  });
  return others.concat(trials);
}

function settleTrial(
  trial: RunEvidence,
  members: readonly Member[],
  steps: readonly string[],
  place: Place,
): RunEvidence {
  const decision = decide(members.map(({ run }) => run).filter((run) => !isStray(run)));
  const deciding = new Set(decision.runs);
  const counts = (member: Member): boolean =>
    deciding.has(member.run) || (isStray(member.run) && mayHideCalls(member, decision));
  const head =
    deciding.size === 0
      ? withoutTrace(trial, place)
      : {
          ...trial,
          entries: [],
          harnessEstimates: {},
          gaps: [
            // Logs that prove their own end also show that no call was open when it came.
            ...(decision.isNative && isProven(decision.runs) ? [] : trial.gaps),
            ...stepsWithoutTrace(steps, members.filter(counts), place),
          ],
        };
  return members.reduce(
    (whole, member) =>
      counts(member) ? joinRuns(whole, member.run) : supersede(whole, member.run),
    head,
  );
}

function withoutTrace(trial: RunEvidence, place: Place): RunEvidence {
  const noCounts = trial.entries.length === 0 ? [harborGaps.at('no_counts', place)] : [];
  return { ...trial, gaps: [...trial.gaps, harborGaps.at('no_trace', place), ...noCounts] };
}

function stepsWithoutTrace(steps: readonly string[], members: Member[], place: Place): Gap[] {
  const paths = members.flatMap((member) => member.paths);
  return steps
    .filter((step) => !paths.some((path) => path.startsWith(`steps/${step}/`)))
    .map((step) => harborGaps.at('no_trace', place, { detail: `step ${step}` }));
}

/** A file that made no run. The pipeline names it by its path. */
function isStray({ id, files }: RunEvidence): boolean {
  return id === files[0];
}

/**
 * An unreadable file among native logs may be one of them. Beside a trajectory, a whole file in an
 * unknown format is the log that the trajectory was made from.
 */
function mayHideCalls({ run, paths }: Member, { isNative, runs }: Decision): boolean {
  if (paths.every((path) => TASK_OUTPUT.test(path))) return false;
  if (isNative) return !paths.every((path) => TRAJECTORY.test(path));
  return runs.length === 0 || run.gaps.some(({ code }) => code !== 'unrecognised_file');
}
