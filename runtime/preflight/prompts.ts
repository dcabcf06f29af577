/** Checks every prompt against the context of every policy that will read it, with room left to answer. */
import type { CompiledPhase } from '../../activities/compile-phase.js';
import type { RenderedPrompt } from '../../engines/engine.js';
import { InputError } from '../../system/errors.js';
import { sum } from '../../methods/statistics.js';
import type { Message, Problem, Prompt } from '../../methods/vocabulary.js';
import { stagesOf } from '../../spec/graph.js';
import { judgePrompter } from '../../stages/judge.js';
import { rephrasePrompt } from '../../stages/rephrase.js';
import { learnToolUse, withToolsShown, type ToolUse } from '../../stages/tool-use.js';
import type { Task } from '../../tasks/task.js';
import type { Split } from './data.js';
import type { CheckedPolicy } from './models.js';

/** One policy's reading of a split at one stage. */
export interface Reading {
  stage: string;
  policy: string;
  /** The most tokens that a rewrite, a rival's summary or the rollouts to judge may add to the prompt. */
  added: number;
  addedFor?: string;
  maxTokens: number;
  promptOf: (problem: Problem) => Prompt | Promise<Prompt>;
}

export interface PromptSizes {
  firstPrompt: Prompt;
  first: RenderedPrompt;
  /** Of those rendered, which include the longest text. */
  mostTokens: number;
}

/** Another tokenizer may need this many tokens for each of the drafter's. */
const RETOKENISING = 2;
const RENDER_BATCH = 32;
/** The most that a template is taken to add. */
export const TOKENS_AROUND_MESSAGE = 16;

export function readingsOf(phase: CompiledPhase, task: Task): Reading[] {
  const { graph } = phase;
  const rephrasings = stagesOf(graph, 'rephrase').flatMap(([name, stage]): Reading[] => {
    const { policy, maxTokens } = stage;
    const promptOf = (problem: Problem): Prompt => rephrasePrompt(stage, problem);
    return policy === undefined ? [] : [{ stage: name, policy, added: 0, maxTokens, promptOf }];
  });
  const generations = stagesOf(graph, 'generate').map(
    ([name, { problems, rival, summaryCharacters }]): Reading => {
      // How long a custom stage's text will be is not known yet.
      const source = problems === undefined ? undefined : graph[problems];
      const rewrite = source?.do === 'rephrase' ? source.maxTokens : 0;
      const draft = rival === undefined ? 0 : RETOKENISING * phase.steps[rival].sampling.maxTokens;
      return {
        stage: name,
        policy: phase.steps[name].author,
        added: rewrite + Math.min(summaryCharacters, draft),
        maxTokens: phase.steps[name].sampling.maxTokens,
        promptOf: (problem) => task.prompt(problem, rival === undefined ? undefined : ''),
      };
    },
  );
  const judgings = stagesOf(graph, 'judge').map(([name, stage]): Reading => {
    const shown = stage.mode === 'pairs' ? ['', ''] : [''];
    return {
      stage: name,
      policy: stage.policy,
      added: shown.length * RETOKENISING * phase.steps[name].sampling.maxTokens,
      addedFor: 'the rollouts to judge',
      maxTokens: stage.maxTokens,
      promptOf: async (problem) => (await judgePrompter(stage, task, problem))(shown),
    };
  });
  return [...rephrasings, ...generations, ...judgings];
}

interface CheckedSplit {
  name: string;
  images: Split['images'];
  /** Hears of each prompt that does not fit. Without it, the first is refused. */
  onTooLong?(id: string, tokens: number, room: number): void;
}

interface Entry {
  id: string;
  prompt: Prompt;
  bytes: number;
}

/** Takes a split's problems one at a time. A token is at least a byte, so most prompts fit without being tokenised. */
export class PromptCheck {
  private readonly context: number;
  /** The most tokens that a prompt may have. */
  private readonly room: number;
  private opening?: Pick<PromptSizes, 'firstPrompt' | 'first'>;
  private longest?: Entry;
  private readonly toTokenise: Entry[] = [];
  private mostTokens = 0;
  private toolUse?: ToolUse;

  constructor(
    readonly reading: Reading,
    private readonly split: CheckedSplit,
    private readonly policy: CheckedPolicy,
  ) {
    const { sampler, trainer } = policy.descriptions;
    this.context = Math.min(sampler.context, trainer.context);
    this.room = this.context - reading.added - reading.maxTokens;
  }

  async add(problem: Problem): Promise<void> {
    const own = await this.reading.promptOf(problem);
    const text = own.tools ? await this.withToolsShown(own) : own;
    const images = problem.images?.flatMap((id) => this.split.images.get(id) ?? []);
    const prompt = images ? { ...text, images } : text;
    const bytes = sum(prompt.messages.map(sizeOf));
    const entry = { id: problem.id, prompt, bytes };
    // The first prompt's tokens are an allowance for what the chat template adds.
    this.opening ??= { firstPrompt: prompt, first: (await this.policy.sampler.render([prompt]))[0] };
    if (!this.longest || bytes > this.longest.bytes) this.longest = entry;
    if (images || bytes + this.opening.first.ids.length > this.room) this.toTokenise.push(entry);
    if (this.toTokenise.length === RENDER_BATCH) await this.tokenise();
  }

  async finish(): Promise<PromptSizes> {
    if (!this.opening || !this.longest) throw new Error(`${this.split.name} has no problems.`);
    this.toTokenise.push(this.longest);
    await this.tokenise();
    return { ...this.opening, mostTokens: this.mostTokens };
  }

  private async withToolsShown(prompt: Prompt): Promise<Prompt> {
    this.toolUse ??= await learnToolUse(prompt, this.policy.sampler, this.reading.policy);
    return withToolsShown(prompt, this.toolUse);
  }

  private async tokenise(): Promise<void> {
    const batch = this.toTokenise.splice(0);
    const rendered = await this.policy.sampler.render(batch.map(({ prompt }) => prompt));
    for (const [index, { ids }] of rendered.entries()) {
      this.mostTokens = Math.max(this.mostTokens, ids.length);
      if (ids.length <= this.room) continue;
      const { id } = batch[index];
      if (!this.split.onTooLong)
        throw tooLong(this.reading, `${id} of ${this.split.name}`, ids.length, this.context);
      this.split.onTooLong(id, ids.length, this.room);
    }
  }
}

function sizeOf({ content, reasoning_content = '', tool_calls }: Message): number {
  return (
    TOKENS_AROUND_MESSAGE +
    Buffer.byteLength(content + reasoning_content + (tool_calls ? JSON.stringify(tool_calls) : ''))
  );
}

function tooLong(
  { policy, added, addedFor = "a rewrite or a rival's summary", maxTokens }: Reading,
  problem: string,
  tokens: number,
  context: number,
): InputError {
  const extra = added > 0 ? `, ${added} for ${addedFor}` : '';
  return new InputError(
    `The prompt for problem ${problem} is too long for ${policy}: its ${tokens} tokens${extra} and ${maxTokens} ` +
      `for the completion exceed the model's context of ${context}. Lower maxTokens, or shorten or remove the problem.`,
  );
}
