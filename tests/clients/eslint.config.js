import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import ts from "typescript-eslint";

export default defineConfig(
  { ignores: ["**/dist", "**/schema.ts"] },
  js.configs.recommended,
  ts.configs.recommended,
  // tsc finds these, and knows the globals of Node.js.
  { rules: { "no-undef": "off" } },
);
