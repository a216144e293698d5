// Lines of text over a socket to another process. It is all inline, since the null GPU links nothing of support.
#pragma once

#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <optional>
#include <string>
#include <tuple>

namespace memcast {

struct CloseFile {
  void operator()(std::FILE* file) const { std::ignore = std::fclose(file); }
};

using Connection = std::unique_ptr<std::FILE, CloseFile>;

/// It takes over the socket.
inline Connection open_connection(int socket) { return Connection(fdopen(socket, "r")); }

/// If the other side has ended, `receive_line` tells.
inline void send_line(const Connection& connection, std::string line) {
  line += '\n';
  for (std::string_view rest = line; !rest.empty();) {
    const ssize_t sent = send(fileno(connection.get()), rest.data(), rest.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) return;
    rest.remove_prefix(std::max<ssize_t>(sent, 0));
  }
}

/// Nothing if the other side has ended.
inline std::optional<std::string> receive_line(const Connection& connection) {
  for (std::string line;;) {
    const int letter = std::fgetc(connection.get());
    if (letter == '\n') return line;
    if (letter != EOF) {
      line += static_cast<char>(letter);
    } else if (std::feof(connection.get()) != 0 || errno != EINTR) {
      return std::nullopt;
    }
  }
}

}  // namespace memcast
