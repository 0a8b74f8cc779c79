import { join } from 'node:path';
import { wholeRecord } from '../../input/fields.js';
import type { JsonObject } from '../../json.js';
import type { Extractor, Scanner } from '../extractor.js';
import { ignoreStrayText } from '../file-gaps.js';
import { isCheckpointStore, readCheckpoints } from './checkpoints.js';
import { linkConversations } from './link-conversations.js';
import { EventReader, isEvent } from './events.js';
import { HARNESS, type DeepAgentsFile, type Facts } from './facts.js';
import { gaps } from './gaps.js';
import { GraphReader, isGraphList, isGraphRecord } from './graph.js';
import { isRow, readRow } from './rows.js';
import type { Span } from './span.js';
import { linkTraces } from './link-traces.js';

/** The library writes no log of its own, so this reads the records of any LangGraph agent. */
export const deepAgents: Extractor<Facts, JsonObject, readonly unknown[]> = {
  name: HARNESS,
  gaps,
  fields: wholeRecord,
  recognises: (record) => isEvent(record) || isRow(record) || isGraphRecord(record),
  recognisesList: isGraphList,
  scanner,
  scanDatabase: async (database) =>
    isCheckpointStore(database)
      ? { spans: [], conversations: await readCheckpoints(database) }
      : undefined,
  link(files) {
    const ranked = files.toSorted(byTrust);
    const traces = linkTraces(ranked);
    return [...traces.map((trace) => trace.run), ...linkConversations(ranked, traces)];
  },
  // These files are whatever a program printed, so its other output can lie between the records.
  judgeDamage: ignoreStrayText,
  defaultPaths: (env, home) => [join(profileFolder(env, home), '.state', 'sessions.db')],
  sideFiles: /\/\.deepagents\/(?:transcripts|conversation_history)\//,
};

function profileFolder({ DEEPAGENTS_HOME }: NodeJS.ProcessEnv, home: string): string {
  return DEEPAGENTS_HOME?.replace(/^~(?=$|[\\/])/, () => home) || join(home, '.deepagents');
}

function scanner(path: string): Scanner<Facts> {
  const events = new EventReader(path);
  const rows: Span[] = [];
  const graph = new GraphReader();
  return {
    read(record, line) {
      if (isEvent(record)) events.read(record, line);
      else if (isRow(record)) rows.push(readRow(record, path, line));
      else graph.read(record, line);
    },
    readList: (list, line) => graph.readList(list, line),
    finish: () => ({ spans: events.finish().concat(rows), conversations: graph.finish() }),
  };
}

/** Where copies say the same, a run rests on the intact one, and then on the longer one. */
function byTrust(a: DeepAgentsFile, b: DeepAgentsFile): number {
  return Math.sign(a.damage.length) - Math.sign(b.damage.length) || sizeOf(b) - sizeOf(a);
}

function sizeOf({ facts }: DeepAgentsFile): number {
  return facts.conversations.reduce((sum, it) => sum + it.replies.length, facts.spans.length);
}
