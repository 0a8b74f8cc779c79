import { basename, dirname, isAbsolute, join } from 'node:path';
import type { RunEvidence } from '../../accounting/evidence.js';
import type { Extractor, ScannedFile } from '../extractor.js';
import { countCallsOnce, countRunsOnce } from '../overlap.js';
import { uuidsIn } from '../runs.js';
import { atifGaps } from './gaps.js';
import { linkTrajectories, sessionOf } from './link.js';
import { isTrajectory, TrajectoryScanner, type AtifFacts } from './scanner.js';

const FORMS = ['atif with events', 'atif'] as const;

/** Trajectories in the Agent Trajectory Interchange Format, from Harbor, Relay and others. */
export const atif: Extractor<AtifFacts> = {
  name: 'atif',
  gaps: atifGaps,
  recognises: isTrajectory,
  scanner: (path) => new TrajectoryScanner(path),
  link: linkTrajectories,
  combine: (runs) => FORMS.reduce(countOnce, runs),
  companions: (files) => files.flatMap(referredFiles),
};

function countOnce(runs: RunEvidence[], form: (typeof FORMS)[number]): RunEvidence[] {
  const distinct = countRunsOnce(runs, form, { ofOriginal: sessionsIn, ofRepeat: sessionOf });
  return countCallsOnce(distinct, form);
}

/** A trajectory may have been made from a child thread, whose id only its file's name shows. */
function sessionsIn({ id, files, entries }: RunEvidence): string[] {
  const named = entries.length > 0 ? files : [];
  return [id, ...named.flatMap((path) => uuidsIn(basename(path))[0] ?? [])];
}

/** A trace must not be able to point the reader at files outside its own folder. */
function referredFiles({ path: referrer, facts }: ScannedFile<AtifFacts>): string[] {
  return facts.trajectories
    .flatMap(({ references }) => references.flatMap(({ path }) => path ?? []))
    .filter((path) => !isAbsolute(path) && !path.split(/[\\/]/).includes('..'))
    .map((path) => join(dirname(referrer), path));
}
