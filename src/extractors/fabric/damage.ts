/** Which damage to a file can have cost an invocation nothing. */
import type { Gap } from '../../accounting/gaps.js';
import { groupBy } from '../../collections.js';
import { ignoreStrayText } from '../file-gaps.js';
import type { FabricFile, Invocation } from './invocations.js';
import type { FabricFacts } from './scanner.js';
import type { Sighting } from './sighting.js';

const FABRICS_OWN_FILE = /(?:^|[\\/])run(?:-record)?\.jsonl(?:\.\w+)?$/;

export function judgeDamage(damage: Gap, facts: FabricFacts): Gap | undefined {
  return isTornClosingLine(damage, facts) ? undefined : ignoreStrayText(damage);
}

/**
 * The rest of a journal either repeats its usage or leaves it unfinished. In a file that somebody
 * else put together, though, a whole result could be glued to the torn line.
 */
function isTornClosingLine({ code, file }: Gap, facts: FabricFacts): boolean {
  const isOwnLine = facts.isLoneRecording && facts.awaitsLastLine && FABRICS_OWN_FILE.test(file);
  return code === 'torn_last_line' && isOwnLine;
}

/** The files that were copied in the middle of a line, which a longer copy has whole. */
export function staleCopies(files: readonly FabricFile[]): Set<FabricFile> {
  const stale = new Set<FabricFile>();
  for (const group of groupBy(files, ({ facts }) => nameOf(facts.sightings[0])).values()) {
    const { facts: longest } = group.reduce((a, b) => (b.facts.records > a.facts.records ? b : a));
    for (const file of group) {
      const { damage, facts } = file;
      const isCut = damage.length === 1 && damage[0]?.code === 'torn_last_line';
      if (isCut && isPrefix(facts, longest)) stale.add(file);
    }
  }
  return stale;
}

function isPrefix(short: FabricFacts, long: FabricFacts): boolean {
  return (
    short.records < long.records &&
    short.sightings.every((sighting, index) => nameOf(sighting) === nameOf(long.sightings[index]))
  );
}

function nameOf(sighting: Sighting | undefined): string {
  return sighting?.recordingId ?? `${sighting?.runtimeId}/${sighting?.invocationId}`;
}

/** The damaged journals of an invocation whose result lies in an intact file. */
export function overruledJournals({ sightings, decisive }: Invocation): FabricFile[] {
  const hasResult = decisive.some((it) => it.stage === 'result' && it.source.damage.length === 0);
  return sightings
    .map((sighting) => sighting.source)
    .filter(({ facts, damage }) => hasResult && facts.isLoneRecording && damage.some(isInside))
    .filter(({ damage }) => damage.every(isInside));
}

function isInside({ code }: Gap): boolean {
  return code === 'torn_line';
}
