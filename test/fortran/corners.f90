! Sections of other ranks and element types, the errors for sections, and corners of mpi_f08.
program corners
    use, intrinsic :: iso_c_binding
    use mpi_f08
    implicit none
    type(MPI_Comm), parameter :: world = MPI_COMM_WORLD, self = MPI_COMM_SELF
    integer :: rank, ranks, i

    call MPI_Init()
    call MPI_Comm_rank(world, rank)
    call MPI_Comm_size(world, ranks)
    call ranks_of_arrays()
    call element_types()
    call refusals()
    call undefined_index()
    call automatic_buffer()
    call unequal_groups()
    call MPI_Finalize()

contains

    subroutine check(holds, what)
        logical, intent(in) :: holds
        character(*), intent(in) :: what
        if (holds) return
        print *, 'failed: ', what
        call MPI_Abort(world, 1)
    end subroutine

    subroutine ranks_of_arrays()
        integer :: one(9), two(4, 3), three(3, 3, 3), seven(3, 2, 2, 2, 2, 2, 3), got(64)
        one = [(i, i=1, size(one))]
        two = reshape([(i, i=1, size(two))], shape(two))
        three = reshape([(i, i=1, size(three))], shape(three))
        seven = reshape([(i, i=1, size(seven))], shape(seven))
        call MPI_Sendrecv(one(9:1:-2), 5, MPI_INTEGER, 0, 0, got, 64, MPI_INTEGER, 0, 0, self, MPI_STATUS_IGNORE)
        call check(all(got(:5) == [9, 7, 5, 3, 1]), 'rank 1')
        call MPI_Sendrecv(two(1:4:2, :), 6, MPI_INTEGER, 0, 0, got, 64, MPI_INTEGER, 0, 0, self, MPI_STATUS_IGNORE)
        call check(all(got(:6) == [1, 3, 5, 7, 9, 11]), 'rank 2')
        call MPI_Sendrecv(three(::2, 3:2:-1, ::2), 7, MPI_INTEGER, 0, 0, got, 64, MPI_INTEGER, 0, 0, self, &
                          MPI_STATUS_IGNORE)
        call check(all(got(:7) == [7, 9, 4, 6, 25, 27, 22]), 'rank 3')
        call MPI_Sendrecv(seven(::2, :, :, :, 2:1:-1, 2:2, ::2), 64, MPI_INTEGER, 0, 0, got, 64, MPI_INTEGER, 0, 0, self, &
                          MPI_STATUS_IGNORE)
        call check(all(got == [seven(::2, :, :, :, 2:1:-1, 2:2, ::2)]), 'rank 7')
    end subroutine

    subroutine element_types()
        type particle
            real(8) :: mass
            integer :: id
        end type
        type(particle), target, asynchronous :: p(6), q(6)
        complex, asynchronous :: z(6)
        real, asynchronous :: parts(12)
        character(3), asynchronous :: words(4), letters(4)
        type(MPI_Datatype) :: record
        type(MPI_Request) :: r
        z = [(cmplx(i, -i), i=1, 6)]
        parts = 0
        call MPI_Irecv(parts(::2), 3, MPI_COMPLEX, 0, 0, self, r)
        call MPI_Send(z(::2), 6, MPI_REAL, 0, 0, self)
        call MPI_Wait(r, MPI_STATUS_IGNORE)
        call check(all(nint(parts) == [1, 0, -1, 0, 3, 0, -3, 0, 5, 0, -5, 0]), 'complex')

        words = ['abc', 'def', 'ghi', 'jkl']
        letters = '...'
        call MPI_Irecv(letters(4:1:-2), 5, MPI_CHARACTER, 0, 0, self, r)
        call MPI_Send(words(::2), 5, MPI_CHARACTER, 0, 0, self)
        call MPI_Wait(r, MPI_STATUS_IGNORE)
        call check(all(letters == ['...', 'gh.', '...', 'abc']), 'characters')

        p = [(particle(i, 10*i), i=1, 6)]
        q = particle(0, 0)
        call MPI_Type_create_struct(2, [1, 1], [0_MPI_ADDRESS_KIND, 8_MPI_ADDRESS_KIND], [MPI_REAL8, MPI_INTEGER], record)
        call MPI_Type_commit(record)
        call MPI_Irecv(q(6:1:-2), 3, record, 0, 0, self, r)
        call MPI_Send(p(::2), 3, record, 0, 0, self)
        call MPI_Wait(r, MPI_STATUS_IGNORE)
        call MPI_Type_free(record)
        call check(all(q%id == [0, 50, 0, 30, 0, 10]) .and. all(nint(q%mass) == [0, 5, 0, 3, 0, 1]), 'derived type')

        call MPI_Allreduce(p%id, q%id, 6, MPI_INTEGER, MPI_SUM, world)
        call check(all(q%id == ranks*p%id) .and. all(nint(q%mass) == [0, 5, 0, 3, 0, 1]), 'component')
    end subroutine

    subroutine refused(error, class, what)
        integer, intent(in) :: error, class
        character(*), intent(in) :: what
        character(MPI_MAX_ERROR_STRING) :: text
        integer :: found, length
        call MPI_Error_class(error, found)
        call MPI_Error_string(error, text, length)
        call check(found == class .and. index(text, 'array section') > 0, what)
    end subroutine

    subroutine refusals()
        integer, asynchronous :: a(8), b(8)
        integer :: error
        type(MPI_Win) :: win
        a = 0
        call MPI_Comm_set_errhandler(self, MPI_ERRORS_RETURN)
        call MPI_Send(a(::2), 5, MPI_INTEGER, 0, 0, self, error)
        call refused(error, MPI_ERR_COUNT, 'too long a message')
        call MPI_Allreduce(a, b(::2), 5, MPI_INTEGER, MPI_SUM, self, error)
        call refused(error, MPI_ERR_COUNT, 'too long a reduction')
        call MPI_Win_create(a(::2), 16_MPI_ADDRESS_KIND, 4, MPI_INFO_NULL, self, win, error)
        call refused(error, MPI_ERR_BUFFER, 'a window with gaps')
        call MPI_Win_create(b, 32_MPI_ADDRESS_KIND, 4, MPI_INFO_NULL, self, win)
        call MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN)
        call MPI_Win_fence(0, win)
        call MPI_Accumulate(a(::2), 2, MPI_2INTEGER, 0, 0_MPI_ADDRESS_KIND, 2, MPI_2INTEGER, MPI_MAXLOC, win, error)
        call refused(error, MPI_ERR_TYPE, 'a pair across a gap')
        call MPI_Win_fence(0, win)
        call MPI_Win_free(win)
        call MPI_Comm_set_errhandler(self, MPI_ERRORS_ARE_FATAL)
    end subroutine

    subroutine undefined_index()
        type(MPI_Request) :: none(1)
        none = MPI_REQUEST_NULL
        call MPI_Waitany(1, none, i, MPI_STATUS_IGNORE)
        call check(i == MPI_UNDEFINED, 'MPI_Waitany with no request')
    end subroutine

    subroutine automatic_buffer()
        integer :: sent(1000), got(1000), bytes
        type(c_ptr) :: address
        sent = 7
        call MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0)
        call MPI_Bsend(sent, 1000, MPI_INTEGER, 0, 0, self)
        call MPI_Recv(got, 1000, MPI_INTEGER, 0, 0, self, MPI_STATUS_IGNORE)
        call MPI_Buffer_detach(address, bytes)
        call check(all(got == 7) .and. c_associated(address, c_loc(MPI_BUFFER_AUTOMATIC)), 'MPI_BUFFER_AUTOMATIC')
    end subroutine

    subroutine unequal_groups()
        type(MPI_Comm) :: group, bridge
        type(MPI_Datatype) :: types(ranks)
        integer :: ones(ranks), places(ranks), sent(ranks), got(ranks), others
        call MPI_Comm_split(world, min(rank, 1), 0, group)
        call MPI_Intercomm_create(group, 0, world, 1 - min(rank, 1), 0, bridge)
        call MPI_Comm_remote_size(bridge, others)
        types = MPI_INTEGER
        ones = 1
        places = [(4*i, i=0, ranks - 1)]
        sent = rank
        call MPI_Alltoallw(sent, ones, places, types, got, ones, places, types, bridge)
        call check(all(got(:others) == [(merge(i, 0, rank == 0), i=1, others)]), 'MPI_Alltoallw between groups')
        call MPI_Comm_free(bridge)
        call MPI_Comm_free(group)
    end subroutine
end program
