import type { ScannedFile } from '../extractor.js';
import type { Conversation } from './conversation.js';
import type { Span } from './span.js';

export const HARNESS = 'deepagents';

export interface Facts {
  /** From v2 events and LangSmith rows, which can prove a total. */
  spans: Span[];
  /** From graph state, streams, checkpoints and v3 events, which cannot. */
  conversations: Conversation[];
}

export type DeepAgentsFile = ScannedFile<Facts>;
