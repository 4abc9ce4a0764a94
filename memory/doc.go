// Package memory holds the plain types that every part of remrag shares. Their
// JSON names are the ones used by the HTTP API, JSON Lines files and flags.
package memory
