import { dirname, isAbsolute, join } from 'node:path';
import type { Extractor, ScannedFile } from '../extractor.js';
import { atifGaps } from './gaps.js';
import { linkTrajectories } from './link.js';
import { isTrajectory, TrajectoryScanner, type AtifFacts } from './scanner.js';

/** Trajectories in the Agent Trajectory Interchange Format, from Harbor, Relay and others. */
export const atif: Extractor<AtifFacts> = {
  name: 'atif',
  gaps: atifGaps,
  recognises: isTrajectory,
  scanner: (path) => new TrajectoryScanner(path),
  link: linkTrajectories,
  companions: (files) => files.flatMap(referredFiles),
};

/** A trace must not be able to point the reader at files outside its own folder. */
function referredFiles({ path: referrer, facts }: ScannedFile<AtifFacts>): string[] {
  return facts.trajectories
    .flatMap(({ references }) => references.flatMap(({ path }) => path ?? []))
    .filter((path) => !isAbsolute(path) && !path.split(/[\\/]/).includes('..'))
    .map((path) => join(dirname(referrer), path));
}
