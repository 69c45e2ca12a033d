/* Preloaded, this hides all that came after AVX2 from one process, as on a laptop of 2020.
 *
 * ONNX Runtime has no setting that limits its instructions: it asks the CPU. Linux can make that
 * question, CPUID, raise SIGSEGV (see arch_prctl(2)), and the handler gives a shorter answer.
 */
#define _GNU_SOURCE
#include <asm/prctl.h>
#include <cpuid.h>
#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

static long allow_cpuid(int is_allowed) {
    return syscall(SYS_arch_prctl, ARCH_SET_CPUID, is_allowed);
}

static void answer(int number, siginfo_t *fault, void *context) {
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    const unsigned char *code = (const unsigned char *)registers[REG_RIP];
    if (fault->si_code != SI_KERNEL || code[0] != 0x0f || code[1] != 0xa2) {
        signal(number, SIG_DFL); /* A real fault, which now happens again and ends the process. */
        return;
    }
    unsigned leaf = registers[REG_RAX], subleaf = registers[REG_RCX], a, b, c, d;
    allow_cpuid(1);
    __cpuid_count(leaf, subleaf, a, b, c, d);
    allow_cpuid(0);
    if (leaf == 7 && subleaf == 0) {
        b &= ~0xdc230000u; /* AVX-512 F, DQ, IFMA, PF, ER, CD, BW and VL. */
        c &= ~0x00005842u; /* AVX-512 VBMI, VBMI2, VNNI, BITALG and VPOPCNTDQ. */
        d &= ~0x03c0010cu; /* AMX, and AVX-512 4VNNIW, 4FMAPS, VP2INTERSECT and FP16. */
    } else if (leaf == 7 && subleaf == 1) {
        a = d = 0; /* AVX-VNNI, AVX-512 BF16, AVX10 and their kin. */
    }
    registers[REG_RAX] = a;
    registers[REG_RBX] = b;
    registers[REG_RCX] = c;
    registers[REG_RDX] = d;
    registers[REG_RIP] += 2;
}

__attribute__((constructor)) static void start(void) {
    struct sigaction action = {.sa_sigaction = answer, .sa_flags = SA_SIGINFO};
    sigaction(SIGSEGV, &action, NULL);
    if (allow_cpuid(0) != 0) {
        perror("error: this machine cannot hide instructions (no cpuid_fault)");
        _exit(1);
    }
}
