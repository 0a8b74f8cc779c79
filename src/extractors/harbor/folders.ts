/** A trial is a folder, so its runs are found by where their files lie. */
import { dirname, relative, resolve, sep } from 'node:path';
import { pathsOf, type RunEvidence } from '../../accounting/evidence.js';
import { getOrCreate, unique } from '../../collections.js';

interface Location {
  /** More than one only if the results of several trials were put in one folder. */
  trials: RunEvidence[];
  /** The path inside the trial's folder, written with `/`. */
  inside: string;
}

/** Finds the trial that a file lies in. The trials are the runs that `link` has made so far. */
export function fileLocator(runs: readonly RunEvidence[]): (path: string) => Location | undefined {
  const trialsIn = new Map<string, RunEvidence[]>();
  for (const trial of runs.filter(isTrial)) {
    for (const folder of unique(pathsOf(trial).map((path) => resolve(dirname(path))))) {
      getOrCreate(trialsIn, folder, () => []).push(trial);
    }
  }
  return (path) => {
    if (trialsIn.size === 0) return undefined;
    for (let at = resolve(path); at !== dirname(at); at = dirname(at)) {
      const trials = trialsIn.get(dirname(at));
      if (trials) return { trials, inside: relative(dirname(at), path).replaceAll(sep, '/') };
    }
    return undefined;
  };
}

export function trialFinder(
  runs: readonly RunEvidence[],
): (run: RunEvidence) => RunEvidence | undefined {
  const locate = fileLocator(runs);
  return (run) => pathsOf(run).map(locate).find(Boolean)?.trials[0];
}

/** A job's own run has no task. */
export function isTrial({ harness, labels }: RunEvidence): boolean {
  return harness === 'harbor' && labels.task !== undefined;
}
