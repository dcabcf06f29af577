/** Whether an engine can use this machine's GPUs: its build against the driver, and the C compiler that Triton calls. */
import { execFile } from 'node:child_process';
import { realpath } from 'node:fs/promises';
import { devNull } from 'node:os';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import * as z from 'zod';
import { messageOf } from '../../system/errors.js';
import { packageFile } from '../../system/installation.js';
import { findProgram } from '../find-program.js';
import { installedPython } from '../torch/python.js';
import { installedVllm } from '../vllm/program.js';
import { cudaOfBackend, PINNED_CUDA, torchBackendFor, whyCannotRun, type Driver } from './driver.js';

export type GpuEngine = 'torch' | 'vllm';

/** An engine as it is installed, or else as it would be. */
export interface Build {
  engine: GpuEngine;
  /** Its Python or its `vllm`, if that is installed. */
  program?: string;
  /** Null if it is not built for CUDA. Absent if the user's own program does not show it. */
  cuda?: string | null;
  /** The folder that should have Python.h. */
  headers?: string;
}

const LIMIT_MS = 60_000;
const builtSchema = z.object({ cuda: z.string().nullable(), headers: z.string() });

export async function buildOf(engine: GpuEngine, driver: Driver | null): Promise<Build> {
  const program = engine === 'torch' ? await installedPython() : await installedVllm();
  if (!program)
    return { engine, cuda: engine === 'torch' ? cudaOfBackend(torchBackendFor(driver)) : PINNED_CUDA };
  const python = engine === 'torch' ? program : join(dirname(await realpath(program)), 'python');
  try {
    const printed = await run(python, [packageFile('python', 'describe_build.py')]);
    return { engine, program, ...builtSchema.parse(JSON.parse(printed)) };
  } catch {
    // What is wrong with such a program shows when the engine starts.
    return { engine, program };
  }
}

/** Sentences with the cause and the fix, or null. */
export function driverFault({ engine, cuda }: Build, driver: Driver): string | null {
  if (cuda === undefined) return null;
  const cause = cuda === null ? 'it is not built for CUDA' : whyCannotRun(driver, cuda);
  if (!cause) return null;
  if (engine === 'vllm') {
    return (
      `vLLM cannot use these GPUs: ${cause}. Update NVIDIA's driver if that is too old, set COHORT_VLLM to a ` +
      'build of vLLM for this machine, or sample without vLLM.'
    );
  }
  const chosenBy = ['COHORT_PYTHON', 'UV_TORCH_BACKEND'].filter((name) => process.env[name]);
  const unset = `Unset ${chosenBy.join(' and ')}, and cohort installs a build that suits the driver. Or update`;
  return `The torch engine cannot use these GPUs: ${cause}. ${chosenBy.length > 0 ? unset : 'Update'} NVIDIA's driver.`;
}

/** Looks where Triton does, and has it read the headers that Triton's code includes. It throws the cause and the fix. */
export async function workingCompiler({ engine, program, headers }: Build): Promise<string> {
  const names = process.env.CC ? [process.env.CC] : ['gcc', 'clang'];
  // vLLM is started with its own folder on PATH.
  const beside = engine === 'vllm' && program ? names.map((name) => join(dirname(program), name)) : [];
  const compiler = [...beside, ...names].map(findProgram).find(Boolean);
  if (!compiler) {
    const cause = process.env.CC
      ? `CC names ${process.env.CC}, which is no program`
      : 'PATH has no gcc or clang';
    throw new Error(`Triton needs a C compiler, and ${cause}. Install gcc, or set CC to a compiler.`);
  }
  const includes = ['-include', 'stdlib.h', ...(headers ? ['-I', headers, '-include', 'Python.h'] : [])];
  try {
    await run(compiler, ['-fsyntax-only', ...includes, '-x', 'c', devNull]);
    return compiler;
  } catch (error) {
    const said = /error: (.*)/.exec(messageOf(error))?.[1] ?? messageOf(error).trim().split('\n').at(-1);
    throw new Error(
      `Triton needs a C compiler, and ${compiler} fails (${said}). Install the headers of C and of Python ` +
        '(on Debian, libc6-dev and python3-dev), or set CC to another compiler.',
      { cause: error },
    );
  }
}

async function run(program: string, args: string[]): Promise<string> {
  return (await promisify(execFile)(program, args, { timeout: LIMIT_MS })).stdout;
}
