/** The tools with which Deep Agents starts model work elsewhere. */
export type Delegation = 'task' | 'remote';

export function delegationOf(toolName: unknown): Delegation | undefined {
  if (toolName === 'task') return 'task';
  return toolName === 'start_async_task' || toolName === 'update_async_task' ? 'remote' : undefined;
}
