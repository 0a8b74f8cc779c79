/**
 * The Agent Trajectory Interchange Format, which Harbor defines and Relay and others also write:
 * https://github.com/harbor-framework/harbor
 *
 * A trajectory is one JSON document, converted from an agent's own logs:
 *
 *     {"schema_version":"ATIF-v1.7","session_id":"s1","agent":{"name":"codex"},
 *      "steps":[{"source":"agent","model_name":"gpt-5",
 *                "metrics":{"prompt_tokens":900,"cached_tokens":600,"completion_tokens":50}}],
 *      "final_metrics":{"total_prompt_tokens":900,"total_completion_tokens":50}}
 */
import { dirname, isAbsolute, join } from 'node:path';
import type { Extractor, ScannedFile } from '../extractor.js';
import { atifGaps } from './gaps.js';
import { linkTrajectories } from './link.js';
import { isTrajectory, trajectoryFields, type TrajectoryRecord } from './records.js';
import { scanner, type AtifFacts } from './scan.js';

export const atif: Extractor<AtifFacts, TrajectoryRecord> = {
  name: 'atif',
  gaps: atifGaps,
  fields: trajectoryFields,
  recognises: isTrajectory,
  scanner,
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
