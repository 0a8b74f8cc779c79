/** Sorts the sightings in all files by the invocation that they show. */
import type { Place } from '../../accounting/gaps.js';
import { compareText, earliest, groupBy } from '../../collections.js';
import type { ScannedFile } from '../extractor.js';
import type { FabricFacts } from './scanner.js';
import { STAGES, type Sighting } from './sighting.js';

export type FabricFile = ScannedFile<FabricFacts>;
export type Placed = Sighting & Place & { source: FabricFile };

export interface Invocation {
  id: string;
  startedAt: number | undefined;
  sightings: Placed[];
  /** The sightings that overrule all others. They should agree. */
  decisive: [Placed, ...Placed[]];
}

/** In the order of their start. */
export function invocationsIn(files: readonly FabricFile[]): Invocation[] {
  const all = files.flatMap((source) =>
    source.facts.sightings.map((sighting) => ({ file: source.path, source, ...sighting })),
  );
  // An early copy of a journal has no run ids yet; a later copy supplies them.
  const recordings = new Map(all.filter(runIdOf).map((it) => [it.recordingId, runIdOf(it)]));
  recordings.delete(undefined);
  const idOf = (it: Placed): string =>
    runIdOf(it) ?? recordings.get(it.recordingId) ?? it.recordingId ?? 'unnamed';
  return [...groupBy(all, idOf)]
    .map(([id, sightings]) => ({
      id,
      startedAt: timeInId(id) ?? earliest(sightings.map((it) => it.startedAt)),
      sightings,
      decisive: decisiveAmong(sightings),
    }))
    .sort((a, b) => (a.startedAt ?? 0) - (b.startedAt ?? 0) || compareText(a.id, b.id));
}

function runIdOf({ runtimeId, invocationId }: Sighting): string | undefined {
  return runtimeId && invocationId && `${runtimeId}/${invocationId}`;
}

/** A result's events are all stamped when it is put together, but its id holds the start. */
function timeInId(id: string): number | undefined {
  const millis = /\/invocation-(\d{13})-/.exec(id)?.[1];
  return millis === undefined ? undefined : Number(millis);
}

function decisiveAmong(sightings: readonly Placed[]): Invocation['decisive'] {
  const best = sightings.reduce((most, it) => Math.max(most, standing(it)), 0);
  return sightings.filter((it) => standing(it) === best) as Invocation['decisive'];
}

/** Usage from a sound source comes first, then the later stage, then the sound source. */
function standing({ stage, stated, brokenAt }: Sighting): number {
  const rank = 2 * STAGES.indexOf(stage);
  if (brokenAt !== undefined) return rank;
  return rank + (stated ? 2 * STAGES.length : 1);
}
