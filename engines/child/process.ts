/** The pool's end of one engine process, from its start to its death. */
import { isDeepStrictEqual } from 'node:util';
import { Child, type Ending } from '../../system/child-process.js';
import { messageOf } from '../../system/errors.js';
import { TOKENIZER_CALLS, type Caller } from '../host.js';
import { errorOf, type Call, type RankGroup, type Reply } from './protocol.js';

export interface Command {
  program: string;
  args: string[];
  env: NodeJS.ProcessEnv;
  cwd: string;
  /** Of the model. A process reads its tokenizer and config once, so it cannot serve files that have since changed. */
  revision: string;
}

interface PendingCall {
  resolve: (result: unknown) => void;
  reject: (reason: unknown) => void;
  silence: NodeJS.Timeout;
  caller: Caller;
}

export class EngineProcess {
  group?: RankGroup;
  private readonly child: Child;
  private readonly closed: Promise<void>;
  private pending?: PendingCall;
  private stopReason?: unknown;
  private hasWorked = false;

  /** `title` begins each error, as in "The engine of X". */
  constructor(
    private readonly title: string,
    private readonly command: Command,
  ) {
    const { program, args, env, cwd } = command;
    this.child = new Child(program, args, { env, cwd });
    // During a call, the silence timer keeps the program open.
    this.child.keepParentAlive(false);
    this.closed = this.child.ended.then((ending) =>
      this.finish()?.reject(this.stopReason ?? this.death(ending)),
    );
    this.listen().catch((error: unknown) => this.stop(this.fault(`was stopped: ${messageOf(error)}`)));
  }

  get alive(): boolean {
    return this.child.alive;
  }

  /** It is idle, and holds no weights and nothing else that a call has given it. */
  get isFresh(): boolean {
    return this.alive && !this.pending && !this.hasWorked;
  }

  runs(command: Command): boolean {
    return isDeepStrictEqual(command, this.command);
  }

  /** One call at a time. Aborting it ends the process, since a running model cannot be interrupted. */
  async call(call: Call, caller: Caller, silenceLimitMs: number): Promise<unknown> {
    const { signal } = caller;
    this.hasWorked ||= !TOKENIZER_CALLS.includes(call.method);
    this.group = call.group ?? this.group;
    const abort = (): void => void this.stop(signal.reason);
    signal.addEventListener('abort', abort);
    try {
      return await new Promise((resolve, reject) => {
        this.child.send(call);
        const silence = setTimeout(() => this.giveUp(silenceLimitMs), silenceLimitMs);
        this.pending = { resolve, reject, silence, caller };
      });
    } finally {
      signal.removeEventListener('abort', abort);
    }
  }

  /** A call in flight rejects with `reason` once the process is gone and its device is free. */
  stop(reason: unknown): Promise<void> {
    this.stopReason ??= reason;
    this.child.keepParentAlive(true);
    void this.child.kill();
    return this.closed;
  }

  private async listen(): Promise<void> {
    for await (const reply of this.child.messages<Reply>()) {
      this.pending?.silence.refresh();
      if ('result' in reply) this.finish()?.resolve(reply.result);
      else if ('failure' in reply) this.finish()?.reject(errorOf(reply.failure));
      else if ('warning' in reply) this.pending?.caller.onWarning?.(reply.warning);
      else if (typeof reply.done === 'number') this.pending?.caller.onDone?.(reply.done);
    }
  }

  private finish(): PendingCall | undefined {
    const call = this.pending;
    clearTimeout(call?.silence);
    this.pending = undefined;
    return call;
  }

  private giveUp(silenceLimitMs: number): void {
    void this.stop(this.fault(`made no progress for ${silenceLimitMs / 1000} s and was stopped`));
  }

  private death({ signal, status, error }: Ending): Error {
    if (error) return this.fault(`could not start (${error.message})`);
    if (signal === 'SIGKILL') return this.fault('was killed, which often means that memory ran out');
    const lines = this.child.printed.trim().split('\n');
    const lastWords = lines.findLast((line) => /^\S*error\b/i.test(line)) ?? lines.at(-1);
    return this.fault(`ended with ${status}${lastWords ? ` (${lastWords.trim().slice(0, 300)})` : ''}`);
  }

  private fault(what: string): Error {
    return new Error(`${this.title} ${what}.`);
  }
}
