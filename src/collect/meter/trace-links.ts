/** Tells which runs in a harness's own trace a metered command began or added to. */
import { InputError } from '../../errors.js';
import { sizeOfRun, type Size } from '../../extractors/attempt-log/coverage.js';
import { attemptLog } from '../../extractors/attempt-log/index.js';
import { keyOf } from '../../extractors/attempt-log/recordings.js';
import type { LogEvent } from '../../extractors/attempt-log/schema.js';
import { linkRuns, UNKNOWN_HARNESS } from '../../pipeline/link.js';
import { filesOf, scanPaths, type FileScan } from '../../pipeline/scan-paths.js';

type Snapshot = Map<string, Size & { harness: string; id: string }>;

export async function snapshot(paths: readonly string[]): Promise<Snapshot> {
  const files: FileScan[] = [];
  for (const path of paths) for (const file of await scanIfThere(path)) files.push(file);
  // A log in the same folder would absorb the very runs that are looked for.
  const traces = files.filter((file) => filesOf(attemptLog, [file]).length === 0);
  const { runs } = await linkRuns({ files: traces, passedBy: [] });
  return new Map(
    runs
      .filter(({ harness }) => harness !== UNKNOWN_HARNESS)
      .map((run) => [keyOf(run), { harness: run.harness, id: run.id, ...sizeOfRun(run) }]),
  );
}

/** A harness often creates its files on its first run. */
async function scanIfThere(path: string): Promise<FileScan[]> {
  try {
    return (await scanPaths({ paths: [path] })).files;
  } catch (error) {
    if (error instanceof InputError) return [];
    throw error;
  }
}

export function linksBetween(before: Snapshot, after: Snapshot): LogEvent[] {
  return [...after].flatMap(([key, { harness, id, input, output }]): LogEvent[] => {
    const earlier = before.get(key);
    if (earlier?.input === input && earlier.output === output) return [];
    return [{ record: 'trace', harness, id, resumed: (earlier?.input ?? 0) > 0 }];
  });
}
