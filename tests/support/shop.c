/* A web application on port 8000. It answers 200 if it can query PostgreSQL and Redis, and otherwise 503. */
#include <netdb.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* From libpq, whose headers need not be installed. */
void *PQsetdbLogin(const char *, const char *, const char *, const char *, const char *, const char *, const char *);
void *PQexec(void *, const char *);
int PQntuples(const void *);
void PQfinish(void *);

static const char *setting(const char *name, const char *otherwise) {
    return getenv(name) ? getenv(name) : otherwise;
}

static int database_answers(void) {
    const char *user = setting("POSTGRES_USER", "postgres");
    void *database = PQsetdbLogin(setting("DATABASE_HOST", "db"), "5432", NULL, NULL, setting("POSTGRES_DB", user),
                                  user, getenv("POSTGRES_PASSWORD"));
    int rows = PQntuples(PQexec(database, "select 1"));
    PQfinish(database);
    return rows == 1;
}

static int cache_answers(void) {
    struct addrinfo *found, wanted = {.ai_family = AF_INET, .ai_socktype = SOCK_STREAM};
    int cache = socket(AF_INET, SOCK_STREAM, 0);
    char first;
    return getaddrinfo(setting("REDIS_HOST", "cache"), "6379", &wanted, &found) == 0 &&
           connect(cache, found->ai_addr, found->ai_addrlen) == 0 && dprintf(cache, "INCR visits\r\n") > 0 &&
           read(cache, &first, 1) == 1 && first == ':';
}

static void answer(int client) {
    char request[8192];
    alarm(10);
    if (read(client, request, sizeof request) <= 0) return;
    const char *status = database_answers() && cache_answers() ? "200 OK" : "503 Service Unavailable";
    dprintf(client, "HTTP/1.1 %s\r\nConnection: close\r\nContent-Length: %zu\r\n\r\n%s", status, strlen(status), status);
}

int main(void) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(8000)};
    int listener = socket(AF_INET, SOCK_STREAM, 0), on = 1;
    setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    if (bind(listener, (struct sockaddr *)&address, sizeof address) || listen(listener, 128)) return 1;
    signal(SIGCHLD, SIG_IGN);
    signal(SIGTERM, _exit);
    for (;;) {
        int client = accept(listener, NULL, NULL);
        if (client >= 0 && fork() == 0) {
            answer(client);
            return 0;
        }
        close(client);
    }
}
