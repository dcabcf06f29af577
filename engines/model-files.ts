/** Reads the small files of a model folder, with errors that name the file at fault. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import * as z from 'zod';
import { codeOf, InputError, messageOf } from '../system/errors.js';

/** Undefined when the folder has no such file. */
export function readModelText(folder: string, name: string): string | undefined {
  const file = join(folder, name);
  try {
    return readFileSync(file, 'utf8');
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return undefined;
    throw new InputError(`Cannot read ${file} (${messageOf(error)}). Check the model's folder.`);
  }
}

/** Undefined when the folder has no such file. */
export function readModelJson<T>(folder: string, name: string, schema: z.ZodType<T>): T | undefined {
  const text = readModelText(folder, name);
  if (text === undefined) return undefined;
  try {
    return schema.parse(JSON.parse(text));
  } catch (error) {
    throw new InputError(
      `${join(folder, name)} is not valid (${faultOf(error)}). Download or save it again.`,
    );
  }
}

export function requireModelJson<T>(folder: string, name: string, schema: z.ZodType<T>): T {
  const content = readModelJson(folder, name, schema);
  if (content !== undefined) return content;
  throw new InputError(`${folder} has no ${name}. Use a model folder as transformers saves it.`);
}

function faultOf(error: unknown): string {
  if (!(error instanceof z.ZodError)) return messageOf(error);
  const [{ path, message }] = error.issues;
  return [path.join('.'), message].filter(Boolean).join(': ');
}
