/**
 * LangChain Deep Agents: https://github.com/langchain-ai/deepagents
 *
 * The library writes no log of its own, so this reads what the user of any LangGraph agent can save.
 * v2 events and LangSmith rows (scan-trace.ts) record each model call as a run:
 *
 *     {"event":"on_chat_model_end","run_id":"01a2…","metadata":{"langgraph_node":"model"},
 *      "data":{"output":{"type":"ai","id":"lc_run--01a2…",
 *      "usage_metadata":{"input_tokens":9124,"output_tokens":57,"total_tokens":9181}}}}
 *
 * States, streams and checkpoints (scan-graph.ts, scan-database.ts) hold only the messages.
 */
import { join } from 'node:path';
import type { Extractor } from '../extractor.js';
import { ignoreStrayText } from '../file-gaps.js';
import { gaps } from './gaps.js';
import { link } from './link.js';
import { isLangGraphRecord, items, line, listFormOf, type Line, type Value } from './records.js';
import { isCheckpointStore, readCheckpoints } from './scan-database.js';
import { scanner, type Facts } from './scan.js';

export const deepAgents: Extractor<Facts, Line, readonly Value[]> = {
  name: 'deepagents',
  title: 'Deep Agents',
  gaps,
  fields: line,
  recognises: isLangGraphRecord,
  listFields: items,
  recognisesList: (list) => listFormOf(list) !== undefined,
  scanner,
  scanDatabase: async (database, path) =>
    isCheckpointStore(database)
      ? { spans: [], conversations: await readCheckpoints(database, path) }
      : undefined,
  link,
  // These files are whatever a program printed, so its other output can lie between the records.
  judgeDamage: ignoreStrayText,
  defaultPaths: (env, home) => [join(profileFolder(env, home), '.state', 'sessions.db')],
  sideFiles: /\/\.deepagents\/(?:transcripts|conversation_history)\//,
};

function profileFolder({ DEEPAGENTS_HOME }: NodeJS.ProcessEnv, home: string): string {
  return DEEPAGENTS_HOME?.replace(/^~(?=$|[\\/])/, () => home) || join(home, '.deepagents');
}
